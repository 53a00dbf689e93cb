"""See main.ts. Each recipe sets itself up, and returns the operations that are to be repeated side by side."""

import itertools
import json
import logging
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient
from kazoo.recipe.cache import TreeCache

BACKLOG, BLOCK, SHARDS = 1000, 1000, 64
DATA = b"x" * 100
AT_ONCE = {"max_tries": -1, "delay": 0, "max_jitter": 0}

logging.disable()
# SetPartitioner's own threads fail when a member leaves during an allocation.
threading.excepthook = lambda _: None
changed = threading.Condition()
cleanups = []


def wake(*_):
    with changed:
        changed.notify_all()


def until(condition):
    with changed:
        changed.wait_for(condition)


def queue(sessions, path, callers):
    sessions[0].LockingQueue(path).put_all([DATA] * BACKLOG)

    def worker(jobs):
        def handle():
            jobs.get()
            jobs.put(DATA)
            jobs.consume()

        return handle

    return [worker(zk.LockingQueue(path)) for zk in sessions for _ in range(callers)]


def counter(sessions, path, callers):
    return [lambda own=zk.Counter(path): own + 1 for zk in sessions for _ in range(callers)]


def ids(sessions, path, callers):
    """kazoo has no blocks, so these are made of its Counter. A session's callers share one."""

    def blocks(own):
        while True:
            last = (own + BLOCK).post_value
            yield from range(last - BLOCK, last)

    def taker(zk):
        source, lock = blocks(zk.Counter(path)), threading.Lock()

        def take():
            with lock:
                next(source)

        return take

    return [taker(zk) for zk in sessions] * callers


def fence(sessions, path, callers):
    def writer(index, zk):
        data, lock = zk.create(f"{path}/data{index}"), zk.Lock(f"{path}/lock{index}")
        lock.acquire()

        def write():
            transaction = zk.transaction()
            transaction.check(f"{lock.path}/{lock.node}", 0)
            transaction.set_data(data, DATA)
            assert transaction.commit()[0] is True

        return write

    return [writer(index, zk) for index, zk in enumerate(sessions)] * callers


def value(sessions, path, _callers):
    values, numbers = {}, itertools.count(1)
    sessions[0].set(path, b'{"n":0}')
    for zk in sessions:
        zk.sync(path)
        zk.DataWatch(path, lambda data, _stat, *, zk=zk: wake(values.update({zk: json.loads(data)["n"]})))

    def change():
        n = next(numbers)
        sessions[0].set(path, json.dumps({"n": n}).encode())
        until(lambda: all(each == n for each in values.values()))

    return [change]


def discovery(sessions, path, _callers):
    """kazoo has no discovery, so this is made of ephemeral nodes and its TreeCache."""
    instance = json.dumps({"address": "10.0.0.1", "port": 80}).encode()
    lists, extras = [], itertools.cycle([1, 0])

    def follow(zk):
        cache, instances = TreeCache(zk, path), {}

        def note(event):
            node = event.event_data
            if node is None or node.path == path:
                return
            if event.event_type == event.NODE_REMOVED:
                instances.pop(node.path, None)
            else:
                instances[node.path] = json.loads(node.data)
            wake()

        cache.listen(note)
        cache.start()
        cleanups.append(cache.close)
        return instances

    for index, zk in enumerate(sessions):
        zk.create(f"{path}/{index}", instance, ephemeral=True)
        lists.append(follow(zk))

    def change():
        extra = next(extras)
        if extra:
            sessions[0].create(f"{path}/extra", instance, ephemeral=True)
        else:
            sessions[0].delete(f"{path}/extra")
        until(lambda: all(len(each) == len(sessions) + extra for each in lists))

    change()
    return [change]


class Member(threading.Thread):
    """SetPartitioner waits 30 s for the group to settle by default. Here it waits 10 ms."""

    names = itertools.count()

    def __init__(self, zk, path):
        super().__init__(daemon=True)
        self.owned, self.is_leaving, self.event = 0, False, threading.Event()
        self.partitioner = zk.SetPartitioner(
            path, range(SHARDS), identifier=str(next(self.names)), time_boundary=0.01, max_reaction_time=0.1,
            state_change_event=self.event)
        self.start()

    def run(self):
        while not self.is_leaving:
            self.event.clear()
            self.owned = len(list(self.partitioner)) if self.partitioner.acquired else 0
            wake()
            if self.partitioner.release:
                self.partitioner.release_set()
            else:
                self.event.wait()
        self.partitioner.finish()

    def leave(self):
        self.is_leaving = True
        self.event.set()
        self.join()


def shards(sessions, path, _callers):
    members = [Member(zk, path) for zk in sessions]

    def is_even():
        owned = [member.owned for member in members]
        return min(owned) >= SHARDS // len(members) and sum(owned) == SHARDS

    def change():
        if len(members) > len(sessions):
            members.pop().leave()
        else:
            members.append(Member(sessions[0], path))
        until(is_even)

    until(is_even)
    cleanups.append(lambda: [member.leave() for member in members])
    return [change]


def run(recipe, path, session_count, callers, seconds):
    servers = itertools.cycle(sys.argv[1].split(","))
    sessions = [KazooClient(next(servers), timeout=30, command_retry=AT_ONCE) for _ in range(int(session_count))]
    for zk in sessions:
        zk.start()
    sessions[0].create(path)
    operations = globals()[recipe](sessions, path, int(callers))
    is_over = False

    def repeat(operation):
        count = 0
        while not is_over:
            operation()
            count += 1
        return count

    with ThreadPoolExecutor(len(operations)) as threads:
        start = time.monotonic()
        counts = threads.map(repeat, operations)
        time.sleep(float(seconds))
        is_over = True
        rate = sum(counts) / (time.monotonic() - start)
    while cleanups:
        cleanups.pop()()
    for zk in sessions:
        zk.stop()
        zk.close()
    return rate


for order in sys.stdin:
    print(run(*order.split()), flush=True)
