"""A web server on loopback that gives one answer to every GET."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def web_server(status, body, *, first=(), **headers):
    """`first` has the status and the body of other answers to give before that."""
    first = list(first)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            code, text = first.pop(0) if first else (status, body)
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
