"""Deletes the directory that an object had under $SCRATCH_ROOT, for signed HTTP calls."""

import base64
import hmac
import json
import os
import shutil
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(os.environ["SCRATCH_ROOT"])
KEY = base64.b64decode(Path(os.environ["SIGNING_KEY_FILE"]).read_text().removeprefix("whsec_"))
MAX_REQUEST = 16 << 20


def clean(uid):
    # Listing fails if the root is missing, which proves nothing about what was in it.
    if uid in os.listdir(ROOT):
        shutil.rmtree(ROOT / uid)
    return {"resources": [{"type": "directory", "id": uid}]}


def signed(headers, body):
    sent = headers.get("webhook-timestamp", "")
    if not sent.isdecimal() or abs(time.time() - int(sent)) > 300:
        return False
    digest = hmac.digest(KEY, f"{headers['webhook-id']}.{sent}.".encode() + body, "sha256")
    return hmac.compare_digest(headers.get("webhook-signature", "").encode(), b"v1," + base64.b64encode(digest))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST:
            return self.answer(413, {"message": "send a Content-Length of at most 16 MiB"})
        body = self.rfile.read(int(length))
        if not signed(self.headers, body):
            return self.answer(401, {"message": "the signature is missing or wrong"})
        uid = str(uuid.UUID(json.loads(body)["data"]["object"]["uid"]))
        try:
            reply = clean(uid)
        except OSError as error:
            return self.answer(503, {"message": str(error)})
        self.answer(200, reply)

    def answer(self, status, reply):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Handler)
print(f"listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
