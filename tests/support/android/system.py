"""Android's shell commands, with the output and the faults of Android's own.

An app is a `DrawnApp` or a `RecordedApp`.
"""

import io
import re
import struct

from PIL import Image

from tests.support.android.bridge import Bridge, Reply

# What `input text` can type: the ASCII of the virtual keyboard's key character map.
_TYPABLE = re.compile(r"[ -~\t\n]*")
_KEY_NAMES = {"3": "HOME", "4": "BACK", "61": "TAB", "66": "ENTER", "67": "DEL"}
_HELD = (
    "java.lang.IllegalStateException: UiAutomationService "
    "android.accessibilityservice.IAccessibilityServiceClient$Stub$Proxy@5c1already registered!\n"
)
_FAILED_DUMPS = {  # none of them touches the file, and two exit with 0
    "busy": Reply(stderr="ERROR: could not get idle state.\n"),
    "null": Reply(stderr="ERROR: null root node returned by UiTestAutomationBridge.\n"),
    "held": Reply(stderr=_HELD, status=137),
    "hung": Reply(seconds=600),
}


def raw_frame(image):
    """As `screencap` writes it without -p: RGBA, in sRGB."""
    return struct.pack("<4I", *image.size, 1, 1) + image.convert("RGBA").tobytes()


class Android:
    """Makes a rig's phone show `app`. Close it, or use it in a `with`.

    dumps       how the next dumps go: ok, slow, stale, busy, null, held or hung
    later_dumps how those after them go
    is_on       whether the screen is
    inputs      the arguments of each `input`
    calls       every command, with its arguments
    """

    def __init__(self, phone, app):
        self.phone, self.serial = phone, phone.serial
        self.show(app)
        (phone.root / "sdcard").mkdir()
        programs = "am cmd dumpsys input monkey pm screencap uiautomator wm"
        self._bridge = Bridge(phone, programs.split(), self._answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._bridge.close()

    def show(self, app):
        """Start afresh, with another app."""
        self.app, self.calls, self.is_on = app, [], True
        self.dumps, self.later_dumps, self.slow_seconds = [], "ok", 2.0
        self._earlier_tree = app.tree()

    @property
    def inputs(self):
        return [" ".join(call[1:]) for call in self.calls if call[0] == "input"]

    def _answer(self, program, *arguments):
        self.calls.append((program, *arguments))
        return getattr(self, f"_{program}")(*arguments)

    def _screencap(self, *arguments):
        if self.is_on:
            png = self.app.screenshot()
        else:
            Image.new("RGB", self.app.size).save(black := io.BytesIO(), "PNG")
            png = black.getvalue()
        return Reply(png if "-p" in arguments else raw_frame(Image.open(io.BytesIO(png))))

    def _uiautomator(self, command, *arguments):
        assert command == "dump"
        path = next((each for each in arguments if each[0] != "-"), "/sdcard/window_dump.xml")
        how = self.dumps.pop(0) if self.dumps else self.later_dumps
        if how in _FAILED_DUMPS or not self.is_on:
            return _FAILED_DUMPS.get(how, _FAILED_DUMPS["null"])
        tree = self._earlier_tree if how == "stale" else self.app.tree()
        seconds = {"ok": 0, "stale": 0, "slow": self.slow_seconds}[how]
        return Reply(f"UI hierchary dumped to: {path}\n", seconds=seconds, files={path: tree})

    def _input(self, command, *arguments):
        before = self.app.tree()
        if command == "tap":
            self.app.tap(*map(float, arguments))
        elif command == "swipe":
            self.app.swipe(*map(float, arguments[:4]))
        elif command == "keyevent":
            for key in arguments:
                self._press(_KEY_NAMES.get(key, key.removeprefix("KEYCODE_")))
        elif command != "text":
            return Reply(f"Unknown command: {command}\n")
        elif _TYPABLE.fullmatch(arguments[0]):
            self.app.type(arguments[0].replace("%s", " "))  # further arguments are ignored
        else:
            cause = "java.lang.NullPointerException: Attempt to get length of null array"
            return Reply("", f"\nException occurred while executing 'text':\n{cause}\n", 255)
        if self.app.tree() != before:
            self._earlier_tree = before
        return Reply()

    def _press(self, key):
        if key in ("WAKEUP", "SLEEP"):
            self.is_on = key == "WAKEUP"
        else:
            self.app.press(key)

    def _wm(self, command):
        assert command == "size"
        return Reply("Physical size: {}x{}\n".format(*self.app.size))

    def _cmd(self, service, *arguments):
        if service == "power":
            return Reply()
        return {"package": self._pm, "activity": self._am, "input": self._input}[service](
            *arguments
        )

    def _pm(self, command, *arguments):
        is_ours = arguments[-1] == self.app.package
        if command == "query-activities":
            assert "--components" in arguments
            return Reply(f"{self.app.launcher}\n" if is_ours else "No activities found\n")
        assert command == "clear"
        if not is_ours:
            return Reply(stderr="Failed\n", status=1)
        self.app.stop(clear=True)
        return Reply("Success\n")

    def _am(self, command, *arguments):
        if command == "force-stop":
            if arguments[-1] == self.app.package:
                self.app.stop()
            return Reply()
        assert command == "start"
        component = arguments[arguments.index("-n") + 1]
        starting = f"Starting: Intent {{ cmp={component} }}\n"
        if component != self.app.launcher:
            error = f"Error type 3\nError: Activity class {{{component}}} does not exist.\n"
            return Reply(starting + error, status=1)
        self._launch()
        return Reply(f"{starting}Status: ok\nLaunchState: COLD\nActivity: {component}\nComplete\n")

    def _monkey(self, *arguments):
        if arguments[arguments.index("-p") + 1] != self.app.package:
            return Reply("** No activities found to run, monkey aborted.\n", status=252)
        self._launch()
        return Reply("Events injected: 1\n")

    def _launch(self):
        self._earlier_tree = self.app.tree()
        self.app.launch()

    def _dumpsys(self, service, *arguments):
        on, shown = str(self.is_on).lower(), str(bool(self.app.keyboard)).lower()
        record = f"ActivityRecord{{5e1 u0 {self.app.activity} t7}}"
        dumps = {
            "activity": f"    topResumedActivity={record}\n  ResumedActivity: {record}\n",
            "deviceidle": f"  mScreenOn={on}\n  mScreenLocked=false\n",
            "display": "",
            # The second flag stays true after the keyboard has gone.
            "input_method": f"  mShowForced=false mInputShown={shown}\n  mIsInputViewShown=true\n",
            "power": f"  mWakefulness={'Awake' if self.is_on else 'Asleep'}\n",
            "window": self._windows(record, *arguments),
        }
        if service not in dumps:
            return Reply(stderr=f"Can't find service: {service}\n")
        return Reply(dumps[service])

    def _windows(self, record, part="", *_):
        width, height = self.app.size
        shown = str(bool(self.app.keyboard)).lower()
        region = self.app.keyboard or (0, height - 48, width, height)  # a hidden one keeps a strip
        keyboard = (
            "  Window #0 Window{7d2 u0 InputMethod}:\n"
            f"    mViewVisibility={'0x0' if self.app.keyboard else '0x8'} mHaveFrame=true\n"
            f"    touchable region=SkRegion(({','.join(map(str, region))}))\n"
            f"    mHasSurface={shown} isReadyForDisplay()={shown}\n"
            f"    isOnScreen={shown}\n    isVisible={shown}\n"
        )
        window = f"Window{{9a3 u0 {self.app.activity}}}"
        app = f"  Window #1 {window}:\n    mHasSurface=true\n    isVisible=true\n"
        focus = f"  mCurrentFocus={window}\n  mFocusedApp={record}\n"
        parts = {"InputMethod": keyboard, "windows": keyboard + app, "displays": focus}
        return parts.get(part, focus + keyboard + app)
