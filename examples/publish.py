#!/usr/bin/env python3
"""Publishes a notification and prints its id. Needs only Python 3.9 or later.

NOROSHI_URL=http://127.0.0.1:8080 NOROSHI_KEY=… NOROSHI_SECRET=… ./publish.py
"""

import base64
import json
import os
import random
import sys
import time
import uuid
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TRIES = 6


class PublishError(Exception):
    """The server refused the notification, or never confirmed it."""


def publish(url: str, key: str, secret: str, notification: dict[str, object]) -> str:
    request = Request(
        f"{url.rstrip('/')}/v1/notifications",
        data=json.dumps(notification).encode(),
        headers={
            "Authorization": "Basic " + base64.b64encode(f"{key}:{secret}".encode()).decode(),
            "Content-Type": "application/json",
            # The same for every try, so the server acts on only one of them.
            "Idempotency-Key": str(uuid.uuid4()),
        },
    )
    wait = 0.0
    for attempt in range(TRIES):
        time.sleep(wait)
        wait = 2**attempt * random.uniform(0.5, 1)
        try:
            with urlopen(request, timeout=10) as response:
                return str(json.load(response)["id"])
        except HTTPError as error:
            failure = f"Noroshi answered {error.code}: {error.read().decode(errors='replace')}"
            if error.code < 500 and error.code not in (408, 429):
                break
            if (retry_after := error.headers.get("Retry-After", "")).isdigit():
                wait = max(wait, int(retry_after))
        except (OSError, HTTPException) as error:
            failure = f"No answer from {url}: {error}"
    raise PublishError(failure)


if __name__ == "__main__":
    url, key, secret = (os.environ[f"NOROSHI_{name}"] for name in ("URL", "KEY", "SECRET"))
    try:
        print(publish(url, key, secret, {"to": {"id": "alice"}, "title": "Build finished", "body": "Sent with Python"}))
    except PublishError as error:
        sys.exit(str(error))
