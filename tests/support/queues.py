from contextlib import suppress


def drain(queue):
    """Does all that waits, on this thread."""

    def stop(_):
        raise KeyboardInterrupt

    last = queue.submit(stop)
    with suppress(KeyboardInterrupt):
        queue.run()
    last.ended.set_result(None)
