"""A client of Airflow's REST API: v1 for Airflow 2, and v2 for Airflow 3."""

import base64
import os
from collections.abc import Callable, Hashable
from typing import Any
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter, Retry

from ._shared import PullError, address, secret, without_secrets

Row = dict[str, Any]

# The server may give fewer, as its maximum_page_limit says.
_PAGE_ROWS = 1000
_LISTING_ATTEMPTS = 3
_TIMEOUT_SECONDS = (10, 120)


class NotFound(PullError):
    """The server has no such DAG, run or endpoint."""


def path_of(*parts: object) -> str:
    return "".join("/" + quote(str(part), safe="") for part in parts)


class Api:
    def __init__(self) -> None:
        self._url = address("AIRFLOW_URL", "https://airflow.example.com")
        self._token = secret(os.environ.get("AIRFLOW_TOKEN"))
        self._username = os.environ.get("AIRFLOW_USERNAME", "")
        self._password = secret(os.environ.get("AIRFLOW_PASSWORD"))
        if not self._token and not (self._username and self._password):
            raise PullError("set AIRFLOW_TOKEN, or AIRFLOW_USERNAME and AIRFLOW_PASSWORD")
        if not (self._token.isascii() and self._token.isprintable()):
            raise PullError("AIRFLOW_TOKEN has characters that no token has")
        self._authorization = f"Bearer {self._token}" if self._token else None
        self._session = requests.Session()
        # With any auth of its own, requests does not put a password from ~/.netrc in its place.
        self._session.auth = self._authorize
        retry = Retry(total=3, backoff_factor=0.5, status_forcelist=[429, 500, 502, 503, 504], raise_on_status=False)
        self._session.mount(self._url, HTTPAdapter(max_retries=retry))
        self.version = self._find_version()
        if not self._token:
            self._log_in()

    def get(self, path: str, **parameters: object) -> Row:
        path = f"/api/v{self.version}{path}"
        response = self._send("GET", path, params=parameters)
        if response.status_code in (401, 403) and self.version == 2 and not self._token:
            # A long pull can outlast its token.
            self._log_in()
            response = self._send("GET", path, params=parameters)
        return self._read(response, path)

    def get_all(self, path: str, field: str, key: Callable[[Row], Hashable], **parameters: object) -> list[Row]:
        """Reads every page of a list.

        Pages go by offset, and v1 does not sort task instances, so a row can come twice while another never comes.
        The list is read again unless its distinct rows are as many as the server says.
        """
        for _ in range(_LISTING_ATTEMPTS):
            rows: list[Row] = []
            while True:
                page = self.get(path, limit=_PAGE_ROWS, offset=len(rows), **parameters)
                rows += page[field]
                if not page[field] or len(rows) >= page["total_entries"]:
                    break
            distinct = {key(row): row for row in rows}
            if len(distinct) == page["total_entries"]:
                return list(distinct.values())
        raise PullError(
            f"{path} has {page['total_entries']} entries, but its pages gave {len(distinct)}. "
            "Pull again, or raise maximum_page_limit in Airflow's [api] section"
        )

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization:
            request.headers["Authorization"] = self._authorization
        return request

    def _find_version(self) -> int:
        for version in (2, 1):
            path = f"/api/v{version}/version"
            response = self._send("GET", path)
            if response.status_code != 404:
                self._read(response, path)
                return version
        raise PullError(f"{self._url} has no REST API of Airflow. Give the address of its home page, without /api")

    def _log_in(self) -> None:
        if self.version == 1:
            pair = secret(base64.b64encode(f"{self._username}:{self._password}".encode()).decode())
            self._authorization = f"Basic {pair}"
            return
        self._authorization = None
        response = self._send("POST", "/auth/token", json={"username": self._username, "password": self._password})
        if not response.ok:
            # Its reply may quote the request.
            raise PullError(f"Airflow refused the login (HTTP {response.status_code}). Check the user and the password")
        self._authorization = f"Bearer {secret(self._read(response, '/auth/token')['access_token'])}"

    def _send(self, method: str, path: str, **content: Any) -> requests.Response:
        try:
            response = self._session.request(
                method, self._url + path, allow_redirects=False, timeout=_TIMEOUT_SECONDS, **content
            )
        except requests.RequestException as error:
            raise PullError(f"{self._url} did not answer: {without_secrets(error)}") from None
        if 300 <= response.status_code < 400:
            raise PullError(
                f"{path} answered with a redirect, which is not followed. "
                "Set AIRFLOW_URL to the final address, or give AIRFLOW_TOKEN if there is a login page in front"
            )
        return response

    def _read(self, response: requests.Response, path: str) -> Row:
        status = response.status_code
        if status in (401, 403):
            is_basic = (self._authorization or "").startswith("Basic")
            hint = ", and that [api] auth_backends has basic_auth" if is_basic else ""
            raise PullError(f"Airflow refused {path} (HTTP {status}). Check the credentials and their role{hint}")
        if not response.ok:
            failure = NotFound if status == 404 else PullError
            raise failure(f"{path} answered with HTTP {status}: {without_secrets(response.text)}")
        try:
            reply: Row = response.json()
        except ValueError:
            raise PullError(f"{path} did not answer with JSON. Check AIRFLOW_URL") from None
        return reply
