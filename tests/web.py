"""A small web server on loopback that serves files, or stands in front of S3, and fails on request."""

import http.client
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    verb: str
    target: str
    headers: dict
    body: bytes


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


def s3_error(status, code):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


def passed_on(request, port):
    """The answer of the server on another port."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(request.verb, request.target, request.body, request.headers)
    response = connection.getresponse()
    answer = Answer(response.status, response.read(), response.getheaders())
    connection.close()
    return answer


@contextmanager
def serving(answer):
    """The address of a server that replies with `answer(request)`, or hangs up where that is None."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def reply(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.close_connection = True
            if given := answer(Request(self.command, self.path, dict(self.headers), body)):
                self.send_response_only(given.status)
                headers = {"Content-Length": len(given.body)} | dict(given.headers) | {"Connection": "close"}
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else given.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = reply

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
