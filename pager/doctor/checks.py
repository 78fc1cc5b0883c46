"""The checks of this machine's set-up. None sends a credential to a model's API, or costs money."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from pager.core.errors import UserError
from pager.doctor.finding import Finding
from pager.doctor.scratch import Cloud, scratch_proxy
from pager.home.config import FILE_NAME
from pager.home.folder import prepare_home
from pager.home.settings import PROVIDER_MOUNT, config_for_proxy
from pager.home.store_url import store_url
from pager.home.switch import ALL, switched_off
from pager.install import edits, places, scripts
from pager.launch.agents import CLAUDE_CODE
from pager.launch.launcher import UNDER_RUN, can_use_https
from pager.launch.obstacles import obstacles
from pager.launch.providers import ChosenProviders
from pager.proxy.authority import ensure_authority
from pager.proxy.keyring import CannotSign, check_credentials
from pager.proxy.routes import Endpoint
from pager.store.failures import StoreFailure
from pager.store.opening import open_storage

_TESTED = (2, 1, 358)
_TIMEOUT = 20  # seconds
_LEAST_FREE = 200e6  # bytes


class Doubt(UserError):
    """Worth a warning, and no failure."""


def examine(name: str, check: Callable[[], str]) -> Finding:
    """A check returns what it found, or raises what is wrong with its remedy."""
    try:
        return Finding(name, "ok", check())
    except StoreFailure as error:
        return Finding(name, "failure", f"{error.reason}. Mend that, or use another --home.")
    except UserError as error:
        return Finding(name, "warning" if isinstance(error, Doubt) else "failure", str(error))
    except OSError as error:
        return Finding(name, "failure", f"{error.strerror}. Mend that, or use another --home.")


def agent() -> str:
    if not (program := shutil.which("claude")):
        raise Doubt("There is no `claude` on PATH. Install Claude Code, unless you use another agent.")
    try:
        variables = os.environ | {UNDER_RUN: "1"}
        said = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=_TIMEOUT, env=variables)
    except (OSError, subprocess.TimeoutExpired):
        said = None
    if not said or not (found := re.search(rb"(\d+)\.(\d+)\.(\d+)", said.stdout)):
        raise UserError(f"{program} --version gave no version. Reinstall Claude Code.")
    version = f"Claude Code {found[0].decode()}"
    if tuple(map(int, found.groups())) < _TESTED:
        raise Doubt(f"{version} is older than {'.'.join(map(str, _TESTED))}, which we test. Run `claude update`.")
    return version


def settings(providers: ChosenProviders) -> str:
    https = can_use_https(CLAUDE_CODE, os.environ, providers)
    if found := [each.reason for each in obstacles(CLAUDE_CODE, (), os.environ, https=https)]:
        raise UserError(f"The agent would bypass the proxy: {'; '.join(found)}. Remove that to get paging.")
    titles = " and ".join(provider.title for provider in providers.providers)
    return "nothing keeps the agent from the proxy" + (f" on its way to {titles}" if titles else "")


def aws_credentials(providers: ChosenProviders) -> str:
    os.environ.update(providers.aws_variables)  # botocore reads them nowhere else
    try:
        return f"botocore finds credentials to sign with ({check_credentials()})"
    except CannotSign as reason:
        raise UserError(f"Nothing would be paged, because {reason}.") from None


def installation() -> str:
    folder = places.scripts_folder(os.environ)
    if not (recorded := edits.recorded(folder)):
        return "not installed; use `ctxpager run -- claude`, or `ctxpager install`"
    needed = ["launch", scripts.SHIM, *[scripts.STATUS_LINE for edit in recorded if edit.is_status_line]]
    if not all(os.access(folder / name, os.X_OK) for name in needed):
        raise UserError(f"A script in {folder} is missing. Run `ctxpager install` again.")
    if lost := [edit.path for edit in recorded if not (edit.is_applied() or edit.is_status_line)]:
        raise Doubt(f"Our line is gone from {', '.join(lost)}. Run `ctxpager install` again.")
    if sys.executable not in edits.read(folder / "launch"):
        raise Doubt("The scripts start another copy of ctxpager. To use this one, run `ctxpager install` again.")
    if shutil.which("claude") != str(folder / scripts.SHIM):
        raise Doubt(
            f"Plain `claude` is not paged in this shell. Open a new one, or put {folder / 'bin'} first on PATH."
        )
    if places.has_codex(os.environ) and not (folder / scripts.CODEX_SHIM).exists():
        raise Doubt("Plain `codex` is not paged. Run `ctxpager install` again.")
    return f"installed in {len({edit.path for edit in recorded})} files"


def config(home: Path) -> str:
    chosen = config_for_proxy(home)
    if off := switched_off(home):
        raise Doubt(f"Paging is off for {'all' if ALL in off else len(off)} of the conversations. Run `ctxpager on`.")
    return f"valid; the policy is {chosen.name}"


def authority(home: Path) -> str:
    return f"{ensure_authority(prepare_home(home))} is valid"


def store(home: Path) -> str:
    report = open_storage(prepare_home(home), store_url(None, home / FILE_NAME)).check()
    if report.damage:
        raise Doubt(
            f"It was damaged ({report.damage}), and has been salvaged. Run `ctxpager check` to see what is left."
        )
    if (free := shutil.disk_usage(home).free) < _LEAST_FREE:
        raise Doubt(f"Its disk has only {free / 1e6:.0f} MB free. Make room, or paging will stop.")
    return f"sound (conversations: {report.conversations:,}, {report.bytes / 1e6:,.1f} MB)"


def upstream(url: str, cloud: Cloud | None = None) -> str:
    """By way of the proxy, so with its trust and through the user's own proxy. Being asked for a key is an answer."""
    name, mount, variables = str(Endpoint.parse(url, "The upstream")), "", "ANTHROPIC_BASE_URL"
    if cloud:
        provider = cloud.providers.providers[0]
        name, mount = provider.title, PROVIDER_MOUNT.format(provider.name)
        variables = f"{provider.region_variables[0]}, {provider.url_variable}"
    remedy = f"Check the network, --upstream, {variables}, HTTPS_PROXY and NODE_EXTRA_CA_CERTS."
    with scratch_proxy(url, cloud=cloud) as proxy:
        connection = HTTPConnection(urlsplit(proxy.url).netloc, timeout=_TIMEOUT)
        try:
            connection.request("GET", f"{mount}/v1/models", headers={"anthropic-version": "2023-06-01"})
            response = connection.getresponse()
            ours = re.search(r"can't reach the upstream [^\"]*", response.read(4096).decode(errors="replace"))
        except (OSError, HTTPException) as error:
            raise UserError(f"{name} gave no answer. {remedy}") from error
        finally:
            connection.close()
    if response.status >= 500:
        raise UserError(f"{ours[0].rstrip('.') if ours else f'{name} answered {response.status}'}. {remedy}")
    return f"{name} answers"
