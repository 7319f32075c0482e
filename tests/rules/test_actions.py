"""What the actions of Starlark rules make, and when they run again."""

RULES = """
    def _kinds(ctx):
        act = ctx.actions
        written, filled, linked, listed, report = [act.declare_file(n) for n in ["w", "f", "l", "sub/listed", "report"]]
        folder = act.declare_directory("folder")
        act.write(written, "one {b}")
        act.expand_template(template = written, output = filled, substitutions = {"{b}": "{c}"},
                            computed_substitutions = act.template_dict().add("{c}", "two"))
        act.symlink(output = linked, target_file = filled)
        act.run_shell(inputs = [linked], outputs = [folder], command = 'cp $1 $2/a; echo $WORD > $2/b',
                      arguments = [linked.path, folder.path], env = {"WORD": "three"})
        flags = act.args().add("--out", listed)
        flags.add_all([1, 2, 1], format_each = "n%s", before_each = "-v", uniquify = True)
        flags.add_all("--never", []).add_joined("--names", depset([written, filled]), join_with = ",", map_each = _name)
        filed = act.args().add("it's").use_param_file("@%s", use_always = True).set_param_file_format("multiline")
        act.run(executable = ctx.executable._tool, arguments = [flags, filed], outputs = [listed])
        act.run_shell(inputs = depset([folder, listed]), outputs = [report],
                      command = "echo $(cat {0}/a) $(cat {0}/b {1}) >{2}".format(folder.path, listed.path, report.path))
        act.do_nothing(mnemonic = "Idle")
        return DefaultInfo(files = depset([report]))

    def _name(file):
        return file.basename

    kinds = rule(_kinds, attrs = {"_tool": attr.label(default = ":tool", executable = True, cfg = "exec")})
"""


def test_each_kind_of_action(ws):
    ws.write(
        {
            "tools/defs.bzl": RULES,
            "tools/BUILD": 'sh_binary(name = "tool", srcs = ["tool.sh"], data = ["note"])',
            "tools/note": "noted",
            "tools/tool.sh": """
                #!/bin/bash
                last="${@: -1}"
                echo "${@:3:6}" "$(cat "${last#@}" "$0.runfiles/ws/tools/note")" > "$2"
            """,
            "a/BUILD": 'load("//tools:defs.bzl", "kinds")\nkinds(name = "k")',
        }
    )
    ws.run("build", "//a:k")
    assert (ws.root / "minibuild-bin/a/report").read_text() == "one two three -v n1 -v n2 --names w,f it's noted\n"


def test_an_edit_reaches_a_test_through_copies_and_templates(ws):
    ws.write(
        {
            "BUILD": """
                load("@bazel_skylib//rules:copy_file.bzl", "copy_file")
                load("@bazel_skylib//rules:diff_test.bzl", "diff_test")
                load("@bazel_skylib//rules:expand_template.bzl", "expand_template")
                genrule(name = "made", srcs = ["in"], outs = ["0.txt"], cmd = "cp $< $@")
                [copy_file(name = "c%d" % n, src = "%d.txt" % n, out = "%d.txt" % (n + 1)) for n in range(1200)]
                expand_template(name = "filled", template = "1200.txt", out = "out", substitutions = {"@": "you"})
                diff_test(name = "t", file1 = "out", file2 = "golden", failure_message = "Update it's copy.")
            """,
            "in": "hello @",
            "golden": "hello you",
        }
    )
    assert ws.run("test", "//:t").verdicts == {"//:t": "PASSED"}
    assert ws.run("test", "//:t").verdicts == {"//:t": "cached PASSED"}
    result = ws.write({"in": "goodbye @"}).run("test", "//:t", "--test_output=errors", code=3)
    assert "Update it's copy." in result.text


def test_a_failed_validation_fails_the_tests_above_it(ws):
    ws.write(
        {
            "defs.bzl": """
                def _checked(ctx):
                    stamp = ctx.actions.declare_file("stamp")
                    ctx.actions.run_shell(outputs = [stamp], command = "exit 7", mnemonic = "Check")
                    return [OutputGroupInfo(_validation = [stamp])]

                checked = rule(_checked)
            """,
            "BUILD": """
                load(":defs.bzl", "checked")
                checked(name = "c")
                sh_test(name = "t", srcs = ["t.sh"], data = [":c"])
            """,
            "t.sh": "#!/bin/sh\n",
        }
    )
    assert ws.error("test", "//:t") == "BUILD:2:8: Check //:c stamp failed: it exited with status 7"


def test_only_a_program_has_manifests(ws):
    rules = """
        def _show(ctx):
            found = [target.files_to_run for target in ctx.attr.deps]
            files = [file for each in found for file in (each.runfiles_manifest, each.repo_mapping_manifest) if file]
            print("SEEN", *[file.short_path for file in files])
            out = ctx.actions.declare_file("all.txt")
            command = "cat %s >%s" % (" ".join([file.path for file in files]), out.path)
            ctx.actions.run_shell(inputs = files, outputs = [out], command = command)
            return [DefaultInfo(files = depset([out]))]

        show = rule(_show, attrs = {"deps": attr.label_list(allow_files = True)})
    """
    build = """
        load(":defs.bzl", "show")
        sh_binary(name = "tool", srcs = ["t.sh"], data = ["a b"])
        filegroup(name = "group", srcs = ["tool"])
        show(name = "show", deps = ["tool", "t.sh", "group"])
    """
    ws.write({"MODULE.bazel": 'module(name = "app")', "defs.bzl": rules, "BUILD": build, "t.sh": "", "a b": ""})
    assert ws.run("build", "//:show").seen == ["tool.runfiles_manifest tool.repo_mapping"]
    lines = (ws.root / "minibuild-bin/all.txt").read_text().splitlines()
    assert {r" _main/a\sb a b", "_main/t.sh t.sh", ",app,_main"} <= set(lines)


def test_only_a_command_that_asks_for_the_default_environment_gets_action_env(ws):
    rules = """
        def _say(ctx):
            out = ctx.actions.declare_file(ctx.label.name + ".txt")
            options = {"use_default_shell_env": ctx.attr.asks == "yes"} if ctx.attr.asks else {}
            ctx.actions.run_shell(outputs = [out], command = "echo $A$B > " + out.path, env = {"B": "own"}, **options)
            return DefaultInfo(files = depset([out]))

        say = rule(_say, attrs = {"asks": attr.string()})
    """
    build = 'load(":defs.bzl", "say")\n[say(name = "_" + asks, asks = asks) for asks in ["yes", "no", ""]]'
    ws.write({"defs.bzl": rules, "BUILD": build}).run("build", "//...", "--action_env=A=a", "--action_env=B=b")
    said = [(ws.root / f"minibuild-bin/_{asks}.txt").read_text() for asks in ("yes", "no", "")]
    assert said == ["aown\n", "own\n", "own\n"]
