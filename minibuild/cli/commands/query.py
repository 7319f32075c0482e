"""`minibuild query`."""

from __future__ import annotations

from minibuild.cli.options.flags import Options
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.query import QuerySettings, answer
from minibuild.errors import BuildError, ExitCode, UsageError
from minibuild.execution.events import Notice, Severity
from minibuild.query.evaluator import SIGNATURES
from minibuild.query.syntax import Expression, parse
from minibuild.report.console import Console
from minibuild.text_files import read_text

# Bazel's exit codes for this command.
_PARTIAL_ANSWER = 3
_NO_ANSWER = 7


def main(arguments: Arguments, console: Console) -> int:
    expression = parse(_text(arguments), SIGNATURES)
    with open_command(arguments, console)[0] as command:
        return _answer(expression, command, arguments.options, console)


def _answer(expression: Expression, command: CommandEnvironment, options: Options, console: Console) -> int:
    notices = command.notices
    try:
        settings = QuerySettings(*(getattr(options, flag) for flag in QuerySettings._fields))
        count, lines = answer(command, expression, settings)
    except BuildError as error:
        if str(error) not in notices.errors:
            command.emit(Notice(Severity.ERROR, str(error)))
        return _NO_ANSWER
    if lines:
        console.result("\n".join(lines))
    if not count:
        notices.inform("Empty results")
    if notices.errors:
        notices.warn(None, "--keep_going passed over errors, so the answer may be incomplete")
        return _PARTIAL_ANSWER
    return ExitCode.SUCCESS


def _text(arguments: Arguments) -> str:
    path = arguments.options.query_file
    if not path:
        if not arguments.words:
            raise UsageError("there is no query to answer", hint="for example: minibuild query 'tests(//...)'")
        return " ".join(arguments.words)
    if arguments.words:
        raise UsageError("a query was given both on the command line and in --query_file")
    try:
        return read_text(path, path, UsageError, may_be_pipe=True)
    except OSError as error:
        raise UsageError(f"cannot read --query_file {path}: {error.strerror}") from None
