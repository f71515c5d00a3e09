"""Tasks that await each other in all the usual ways. It prints how long the loop had only `naps` to wait for."""

import asyncio
import time
from functools import partial


async def crunch():
    await asyncio.sleep(0)
    until = time.thread_time() + 0.06
    while time.thread_time() < until:
        sum(range(5000))


async def by_await():
    await asyncio.create_task(crunch())


async def by_gather():
    await asyncio.gather(crunch())


async def by_wait():
    await asyncio.wait([asyncio.create_task(crunch())])


async def by_wait_for():
    await asyncio.wait_for(asyncio.create_task(crunch()), 1000)


async def by_shield():
    await asyncio.shield(crunch())


async def by_shielded_gather():
    await asyncio.shield(asyncio.gather(crunch()))


async def bystander(future):
    await future


async def by_await_after_callbacks():
    """Its callbacks lead to a task that doesn't await it."""
    future = asyncio.get_running_loop().create_future()
    other = asyncio.create_task(bystander(future))
    task = asyncio.create_task(crunch())
    task.add_done_callback(lambda _: future.done())
    task.add_done_callback(partial(lambda *_: None, future))
    task.add_done_callback(other.cancel)
    await task


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(crunch())


async def nap():
    await asyncio.sleep(0.4)  # LINE: nap


async def listen(event):
    await event.wait()


async def naps():
    await asyncio.wait([asyncio.create_task(nap()) for _ in range(3)])


async def serve():
    ways = by_await, by_gather, by_wait, by_wait_for, by_shield, by_shielded_gather, by_await_after_callbacks
    for way in *ways, *[by_group] * hasattr(asyncio, "TaskGroup"):
        await asyncio.create_task(way())
    event = asyncio.Event()
    listener = asyncio.create_task(listen(event))
    began = time.monotonic()
    await asyncio.gather(naps())
    print(time.monotonic() - began)
    event.set()
    await listener


asyncio.run(serve())
