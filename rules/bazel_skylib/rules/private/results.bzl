"""What the rules that make one file return."""

def one_file(ctx, file, executable = False):
    return [DefaultInfo(files = depset([file]), runfiles = ctx.runfiles([file]), executable = file if executable else None)]
