"""The viewer's routes."""

from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from assay.server.queue import Queue
from assay.server.service import SolveService
from assay.server.viewer.asking import asking_routes
from assay.server.viewer.feedback import feedback_routes
from assay.server.viewer.list_pages import list_routes
from assay.server.viewer.memory_page import memory_routes
from assay.server.viewer.report_pages import report_routes
from assay.server.viewer.review import review_routes
from assay.server.viewer.run_page import run_routes


def viewer_routes(service: SolveService, queue: Queue) -> list[BaseRoute]:
    return [
        *list_routes(service),
        *run_routes(service),
        *review_routes(service),
        *feedback_routes(service),
        *report_routes(service),
        *memory_routes(service),
        *asking_routes(service, queue),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
