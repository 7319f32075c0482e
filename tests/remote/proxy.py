"""A gRPC proxy in front of a real server, which records what a client sends and can disturb the answers."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from minibuild.remote import messages

OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", 4 << 20)]


class Proxy(grpc.GenericRpcHandler):
    def __init__(self, port):
        self.calls = []
        """The method and the messages of each request."""
        self.disturb = {}
        """By method: turns the answers and the context into others. The server is asked only if they are read."""
        self._channel = grpc.insecure_channel(f"127.0.0.1:{port}", OPTIONS)
        self._server = grpc.server(ThreadPoolExecutor(400), [self], options=OPTIONS)
        self.flag = f"--remote_executor=grpc://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def service(self, details):
        def forward(requests, context):
            answers = self._channel.stream_stream(details.method)(iter(requests))
            context.add_callback(answers.cancel)
            yield from answers

        def relay(requests, context):
            name, requests = details.method.rpartition("/")[2], list(requests)
            self.calls.append((name, requests))
            try:
                yield from self.disturb.get(name, lambda answers, _: answers)(forward(requests, context), context)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(relay)

    def close(self):
        self._server.stop(0).wait()
        self._channel.close()

    def sent(self, method, kind="Named"):
        return [messages.decode(kind, requests[0]) for name, requests in list(self.calls) if name == method]

    def uploads(self):
        """The blobs that were sent in batches, in order."""
        return [blob for batch in self.sent("BatchUpdateBlobs", "BatchUpdateBlobsRequest") for blob in batch.requests]

    def executions(self):
        return self.sent("Execute", "ExecuteRequest")
