"""Drives the report and the review page in Chromium and Firefox through one small interface.

Chromium is driven by Playwright. Playwright needs its own Firefox build, so the system's Firefox is driven over
WebDriver BiDi on loopback. Neither browser can resolve a host name.
"""

import asyncio
import base64
import itertools
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import aiohttp
import pytest
from playwright.sync_api import sync_playwright

BROWSER_NAMES = ("chromium", "firefox")
VIEWPORT_WIDTHS = (390, 1280)
VIEWPORT_HEIGHT = 800
_TIMEOUT_SECONDS = 90
_WEBDRIVER_KEY_CODES = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014", "PageDown": "\ue00f"}
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "general.smoothScroll": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}

# Lists each element whose text is under the WCAG AA contrast ratio of 4.5, in the light and the dark color scheme.
_FIND_LOW_CONTRAST_SCRIPT = """(() => {
  const parseColor = (color) => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = (color) => parseColor(color).slice(0, 3).map((channel) => channel / 255)
    .map((channel) => channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4)
    .reduce((sum, channel, index) => sum + channel * [0.2126, 0.7152, 0.0722][index], 0);
  const getBackground = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return parseColor(color)[3] === 0 ? getBackground(element.parentElement) : color;
  };
  const failures = [];
  for (const scheme of ["dark", "light"]) {
    document.documentElement.style.colorScheme = scheme;
    for (const element of document.body.querySelectorAll(":not(script)")) {
      const style = getComputedStyle(element);
      const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
      const luminances = [style.color, getBackground(element)].map((color) => getLuminance(color) + 0.05);
      const ratio = Math.max(...luminances) / Math.min(...luminances);
      if (style.opacity < 1 || (hasText && ratio < 4.5)) failures.push(`${scheme} ${ratio} ${element.outerHTML}`);
    }
  }
  return failures;
})()"""


def wait_until(get_value):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (value := get_value()):
        assert time.monotonic() < deadline, f"{get_value} returned nothing within {_TIMEOUT_SECONDS} s"
        time.sleep(0.05)
    return value


class Tab:
    def get_text(self, selector):
        return self.evaluate_on(selector, "element.innerText")

    def evaluate_on(self, selector, expression):
        """Evaluate `expression` with `element` bound to the first match of `selector`."""
        return self.evaluate_script(f"(element => {expression})(document.querySelector({json.dumps(selector)}))")

    def get_rectangle(self, selector):
        return self.evaluate_on(selector, "element.getBoundingClientRect().toJSON()")

    def get_center(self, selector):
        """Scroll the element into view, and return its center in viewport coordinates."""
        self.evaluate_on(selector, "element.scrollIntoView({block: 'nearest'})")
        rectangle = self.get_rectangle(selector)
        return round(rectangle["x"] + rectangle["width"] / 2), round(rectangle["y"] + rectangle["height"] / 2)

    def click_element(self, selector):
        self.click_point(*self.get_center(selector))

    def find_low_contrast_elements(self):
        return self.evaluate_script(_FIND_LOW_CONTRAST_SCRIPT)

    def has_horizontal_overflow(self):
        return self.evaluate_on("html", "element.scrollWidth > element.clientWidth")


class ChromiumTab(Tab):
    def __init__(self, context, path, width):
        self._page = context.new_page()
        self._page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})
        self.open_file(path)

    def open_file(self, path):
        self._page.goto(path.as_uri())

    def bring_to_front(self):
        self._page.bring_to_front()

    def evaluate_script(self, expression):
        return self._page.evaluate(expression)

    def press_keys(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)

    def click_point(self, x, y, click_count=1):
        self._page.mouse.click(x, y, click_count=click_count)

    def download_with_key(self, key):
        with self._page.expect_download() as download:
            self.press_keys(key)
        return download.value.path().read_text("utf-8")

    def save_screenshot(self, path):
        self._page.screenshot(path=path)

    def close(self):
        self._page.close()


class FirefoxTab(Tab):
    def __init__(self, send_command, download_directory, path, width):
        self._send_command = send_command
        self._download_directory = download_directory
        self._context = send_command("browsingContext.create", type="tab")["context"]
        self._send_to_tab("browsingContext.setViewport", viewport={"width": width, "height": VIEWPORT_HEIGHT})
        self.open_file(path)

    def _send_to_tab(self, method, **parameters):
        return self._send_command(method, context=self._context, **parameters)

    def open_file(self, path):
        self._send_to_tab("browsingContext.navigate", url=path.as_uri(), wait="complete")

    def bring_to_front(self):
        self._send_to_tab("browsingContext.activate")

    def evaluate_script(self, expression):
        script = f"Promise.resolve({expression}).then(value => JSON.stringify(value ?? null))"
        reply = self._send_command(
            "script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def press_keys(self, *keys):
        codes = [_WEBDRIVER_KEY_CODES.get(key, key) for key in keys]
        actions = [{"type": action, "value": code} for code in codes for action in ("keyDown", "keyUp")]
        self._send_to_tab("input.performActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def click_point(self, x, y, click_count=1):
        clicks = [{"type": action, "button": 0} for action in ("pointerDown", "pointerUp")] * click_count
        actions = [{"type": "pointerMove", "x": x, "y": y}, *clicks]
        self._send_to_tab("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def download_with_key(self, key):
        self.press_keys(key)
        path = wait_until(lambda: next(self._download_directory.glob("*.jsonl"), None))
        # Firefox creates an empty file first, and replaces it when the download is complete.
        wait_until(lambda: path.exists() and path.stat().st_size and not any(self._download_directory.glob("*.part")))
        content = path.read_text("utf-8")
        path.unlink()
        return content

    def save_screenshot(self, path):
        path.write_bytes(base64.b64decode(self._send_to_tab("browsingContext.captureScreenshot")["data"]))

    def close(self):
        self._send_to_tab("browsingContext.close")


@contextmanager
def launch_browser(name, directory):
    """Yield a function that opens a file in a new tab of a given width. Skip the test if the browser is absent."""
    executable = shutil.which(name) or shutil.which(f"{name}-esr")
    if not executable:
        pytest.skip(f"needs {name} on the PATH")
    with _launch_chromium(executable) if name == "chromium" else _launch_firefox(executable, directory) as open_tab:
        yield open_tab


@contextmanager
def _launch_chromium(executable):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        context = browser.new_context(offline=True)
        unexpected_events = []
        context.on("request", lambda request: request.url.startswith("http") and unexpected_events.append(request.url))
        context.on("console", lambda message: unexpected_events.append(message.text))
        context.on("weberror", lambda error: unexpected_events.append(error.error))
        yield lambda path, width: ChromiumTab(context, path, width)
        browser.close()
        assert not unexpected_events


@contextmanager
def _launch_firefox(executable, directory):
    download_directory = directory / "downloads"
    download_directory.mkdir()
    preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(download_directory)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (directory / "user.js").write_text("".join(lines))
    arguments = [executable, "--headless", "--no-remote", "--profile", directory, "--remote-debugging-port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server_file = directory / "WebDriverBiDiServer.json"
            server = json.loads(wait_until(lambda: server_file.exists() and server_file.read_text()))
            with _connect_bidi(f"ws://127.0.0.1:{server['ws_port']}/session") as send_command:
                send_command("session.new", capabilities={})
                yield lambda path, width: FirefoxTab(send_command, download_directory, path, width)
        finally:
            process.terminate()


@contextmanager
def _connect_bidi(url):
    command_ids = itertools.count(1)

    async def open_connection():
        session = aiohttp.ClientSession()
        return session, await session.ws_connect(url, max_msg_size=0)

    def send_command(method, **parameters):
        runner.run(websocket.send_json({"id": next(command_ids), "method": method, "params": parameters}))
        # No event is subscribed to, so the next message is the reply.
        reply = runner.run(websocket.receive_json(timeout=_TIMEOUT_SECONDS))
        assert reply["type"] == "success", reply
        return reply["result"]

    with asyncio.Runner() as runner:
        session, websocket = runner.run(open_connection())
        try:
            yield send_command
        finally:
            runner.run(session.close())
