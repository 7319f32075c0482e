"""A worker for BuildGrid, which ships none. It runs in BuildGrid's environment, and prints what it takes and ends.

Usage: buildgrid_bot.py NAME ADDRESS RUNNER [ARGUMENT...], where the runner is buildbox-run.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import grpc
from buildgrid._protos.build.bazel.remote.execution.v2.remote_execution_pb2 import ActionResult
from buildgrid._protos.google.devtools.remoteworkers.v1test2 import bots_pb2 as bots
from buildgrid._protos.google.devtools.remoteworkers.v1test2.bots_pb2_grpc import BotsStub

INTERNAL = 13
HEARTBEAT_SECONDS = 0.5
POLL_SECONDS = 5


class Bot:
    def __init__(self, name: str, address: str, runner: list[str]) -> None:
        self._runner = runner
        self._server = BotsStub(grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]))
        session = bots.BotSession(bot_id=name, status=bots.OK)
        session.worker.devices.add(handle=name).properties.add(key="pool", value="small")
        request = bots.CreateBotSessionRequest(bot_session=session)
        self._session = self._server.CreateBotSession(request, timeout=POLL_SECONDS)

    def serve(self) -> None:
        while True:
            if self._session.leases:
                self._work()
            else:
                time.sleep(0.02)
            self._update()

    def _update(self) -> None:
        request = bots.UpdateBotSessionRequest(name=self._session.name, bot_session=self._session)
        self._session = self._server.UpdateBotSession(request, timeout=POLL_SECONDS)

    def _work(self) -> None:
        lease = self._session.leases[0]
        job, lease.state = lease.id, bots.ACTIVE
        print("took", job, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            action, result = Path(folder, "action"), Path(folder, "result")
            action.write_bytes(lease.payload.value)
            command = [*self._runner, f"--action={action}", f"--action-result={result}"]
            with subprocess.Popen(command, stdout=sys.stderr) as process:
                while process.returncode is None:
                    self._update()
                    if [(each.id, each.state) for each in self._session.leases[:1]] != [(job, bots.ACTIVE)]:
                        process.terminate()
                        print("cancelled", job, flush=True)
                        del self._session.leases[:]
                        return
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(HEARTBEAT_SECONDS)
            lease = self._session.leases[0]
            lease.state = bots.COMPLETED
            if process.returncode:
                lease.status.code, lease.status.message = INTERNAL, f"the runner exited with {process.returncode}"
            else:
                lease.result.Pack(ActionResult.FromString(result.read_bytes()))
        print("ended", job, flush=True)


if __name__ == "__main__":
    Bot(sys.argv[1], sys.argv[2], sys.argv[3:]).serve()
