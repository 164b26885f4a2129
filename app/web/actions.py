"""The routes of the pages that write or spend. The server asks for the token on each POST."""

from amicus.app.web import chat, review, rubric

routes = [*review.routes, *rubric.routes, *chat.routes]
