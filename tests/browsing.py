"""What the viewer's tests share."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

HTML = (
    "</pre></title><script>document.title='hit'</script><img src=x onerror=document.title='hit'>"
    '"><a id=planted href=javascript:1>&amp; {{ 7*7 }}</a>'
)


def finish(coroutine):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
