"""The templates. Everything that goes into one is escaped."""

from typing import Any, get_args
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel
from pydantic_core import to_json

from asktell_server.dashboard import numbers
from asktell_server.spec.replies import State, Study
from asktell_server.spec.roles import Role


def _address(root: str, study: Study, path: str, query: dict[str, Any]) -> str:
    given = urlencode({key: value for key, value in query.items() if value is not None})
    return f"/{root}/{quote(study.name, safe='')}{path}{given and '?'}{given}"


def page_url(study: Study, path: str = "", **query: Any) -> str:
    return _address("dashboard", study, path, query)


def api_url(study: Study, path: str = "", query: BaseModel | None = None, **more: Any) -> str:
    return _address("studies", study, path, (query.model_dump(exclude_defaults=True) if query else {}) | more)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"page_url": page_url, "api_url": api_url, "Role": Role, "STATES": get_args(State)}
_templates.filters |= {
    "json": lambda value: to_json(value).decode(),
    "count": "{:,}".format,
    "percent": "{:.0%}".format,
    "amount": numbers.amount,
    "roughly": numbers.roughly,
    "estimate": numbers.estimate,
    "setting": numbers.setting,
    "exactly": numbers.exactly,
}


def render(template: str, **context: Any) -> str:
    return _templates.get_template(f"{template}.html").render(context)
