"""kazoo with a lock, as a steady writer. test/support/steady-writers.ts has the protocol."""

import os
import sys
import threading
import time
from collections import deque

from kazoo.client import KazooClient

timeout_ms, depth = int(sys.argv[1]), int(sys.argv[2])
finishing = threading.Event()
longest_gap = 0


def say(line):
    os.write(1, f"{line}\n".encode())


def open_writer(address, path):
    profile = os.environ.get("ZABRA_PROFILE")
    tls = dict(use_ssl=True, certfile=profile, keyfile=profile, ca=profile) if profile else {}
    client = KazooClient(address, timeout=timeout_ms / 1000, **tls)
    client.start(timeout=60)
    client.create(path)
    client.Lock(f"{path}/lock").acquire()
    client.add_listener(lambda state: say(f"noticed {path} {state}"))
    return threading.Thread(target=write, args=(client, path), daemon=True)


def write(client, path):
    global longest_gap
    in_flight = deque()
    sent = 0
    answered_at = None
    while True:
        while len(in_flight) < depth and not finishing.is_set():
            sent += 1
            in_flight.append((sent, client.set_async(path, str(sent).encode())))
        if not in_flight:
            break
        number, result = in_flight.popleft()
        try:
            if result.get().version != number:
                say(f"noticed {path} write {number} made version {result.get().version}")
        except Exception as error:
            say(f"noticed {path} write {number} failed with {error!r}")
        now = time.monotonic()
        longest_gap = max(longest_gap, now - (answered_at or now))
        answered_at = now
    say(f"wrote {path} {sent}")


writers = [open_writer(address, path) for address, path in zip(sys.argv[3::2], sys.argv[4::2])]
for writer in writers:
    writer.start()
say("ready")
for line in sys.stdin:
    gap, longest_gap = longest_gap, 0
    say(f"{line.strip()} {round(gap * 1000)}")
finishing.set()
for writer in writers:
    writer.join()
