"""What the rules that make one file return."""

def one_file(ctx, file, executable = False):
    program = file if executable else None
    return [DefaultInfo(files = depset([file]), runfiles = ctx.runfiles([file]), executable = program)]
