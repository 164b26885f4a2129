"""The routes of the pages that write or spend. The server asks for the token on each POST."""

from amicus.app.web.viewer import chat_routes, review_routes, rubric_routes

routes = [*review_routes.routes, *rubric_routes.routes, *chat_routes.routes]
