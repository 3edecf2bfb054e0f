"""Finds and launches Chromium. It has no network access: the crawler fulfils each of its requests."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

_EXECUTABLE_NAMES = (
    # This build has no user interface to update, so it needs less CPU time for each page.
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Chromium reads only the last --disable-features, so this list replaces Playwright's, and repeats what it needs.
_DISABLED_FEATURES = (
    # These break request interception or the closing of a context.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "AvoidCorsURLLoaderRestartOnRedirect"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    # Background services.
    *("AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"),
    *("PreconnectToSearch", "Translate", "AutofillServerCommunication"),
    # Each window would render its address bar as a web page, and keep a spare renderer process.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI", "WebUIReloadButton"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    # Each navigation within a site would create a new frame and compositor.
    "RenderDocument",
)
_LAUNCH_ARGUMENTS = (
    # Traffic that is not intercepted, such as WebSockets and Chromium's own requests, goes to an unresolvable proxy.
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ^NOTFOUND",
    # WebRTC's UDP would bypass the proxy. The full browser reads the first switch, and the headless shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    "--js-flags=--max-old-space-size=512",
)
# The browser gets no other environment variable, since one may hold the proxy's password.
_INHERITED_VARIABLES = ("PATH", "HOME", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "LD_LIBRARY_PATH", "XDG_RUNTIME_DIR")
CLOSE_TIMEOUT_SECONDS = 3


class BrowserUnavailableError(Exception):
    """No browser can be launched. The message gives the cause and how to install one."""


def find_installed_browsers() -> list[str]:
    """Return the paths of the executables, in order of preference."""
    return list(filter(None, map(shutil.which, _EXECUTABLE_NAMES)))


class Chromium:
    """Launches the browser on first use, and again after a crash."""

    def __init__(self, executable_path: str | None) -> None:
        self._executable_path = executable_path
        self._launch_lock = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._launch_error: str | None = None
        self.is_sandboxed = False

    async def get_browser(self) -> Browser:
        async with self._launch_lock:
            if self._launch_error:
                raise BrowserUnavailableError(self._launch_error)
            if not self._browser or not self._browser.is_connected():
                self._browser = await self._launch_browser()
            return self._browser

    async def close(self) -> None:
        if self._playwright:
            # The driver closes the browser when it stops. After Ctrl-C, the driver may have exited already.
            with suppress(Exception):
                await asyncio.wait_for(self._playwright.stop(), CLOSE_TIMEOUT_SECONDS)
            self._playwright = None
            self._browser = None

    async def _launch_browser(self) -> Browser:
        from playwright.async_api import Error, async_playwright

        self._playwright = self._playwright or await async_playwright().start()
        # None selects Playwright's own build.
        installed_paths = [*find_installed_browsers(), None]
        executable_paths = [self._executable_path] if self._executable_path else installed_paths
        # Chromium's sandbox does not work for root, or in a container without user namespaces.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        sandbox_modes = (False,) if is_root else (True, False)
        errors = []
        for use_sandbox, executable_path in product(sandbox_modes, executable_paths):
            try:
                browser = await self._playwright.chromium.launch(
                    executable_path=executable_path,
                    args=_LAUNCH_ARGUMENTS,
                    env={name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
                    chromium_sandbox=use_sandbox,
                    handle_sigint=False,
                )
            except Error as error:
                if executable_path:
                    errors.append(f"{executable_path} does not start ({error.message.splitlines()[0]})")
            else:
                self.is_sandboxed = use_sandbox
                return browser
        self._launch_error = (
            f"{errors[0] if errors else 'No browser is installed'}. Install Chromium with your package manager, run "
            f"`{sys.executable} -m playwright install chromium`, or set the plan's `browser` key to its path."
        )
        raise BrowserUnavailableError(self._launch_error)
