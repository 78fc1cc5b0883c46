import asyncio
import socket

from pager.proxy.loop import Loop


def test_an_address_that_never_answers_does_not_hold_up_the_next():
    class Resolving(Loop):
        async def getaddrinfo(self, *_, **__):
            return [(each.family, each.type, 0, "", each.getsockname()) for each in (silent, alive)]

    async def connect():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)  # as under mitmproxy
        _, writer = await asyncio.wait_for(asyncio.open_connection("upstream.test", 443), 10)
        writer.close()
        return writer.get_extra_info("peername")

    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as silent,
        socket.create_connection(silent.getsockname()),  # fills its queue
        socket.create_server(("127.0.0.1", 0)) as alive,
    ):
        assert asyncio.run(connect(), loop_factory=Resolving) == alive.getsockname()
