"""The drawn app that most tests use."""

from tests.support.android.drawn import DrawnApp
from tests.support.android.views import Button, Field, Icon, List, Page, Switch, View

EMAIL = "ada@example.org"


def mail_app(page=None):
    """It is running, at its first page or at `page`."""
    app = DrawnApp(_pages)
    if page:
        app.open(page)
    return app


def _sign_in(app):
    return "loading" if app.view("email").value == EMAIL else "refused"


def _pages():
    return {
        "sign in": Page(
            View("Welcome"),
            Field("Email", id="email"),
            Field("Password", id="password", is_password=True),
            Button("Sign in", _sign_in, box=(20, 800, 520, 870)),  # where the keyboard covers it
            on_enter=_sign_in,
        ),
        "loading": Page(View("Please wait"), then=(0.5, "inbox")),
        "refused": Page(View("Error"), Button("Try again", "sign in"), is_dialog=True),
        "inbox": Page(
            View("Inbox", box=(20, 60, 300, 130)),
            Icon(description="Settings", to="settings", box=(440, 60, 520, 130)),
            List(
                rows=[View(f"Message {number}", "message") for number in range(1, 25)],
                box=(20, 150, 520, 1050),
            ),
        ),
        "message": Page(
            View("Lunch is on Friday", id="subject"),
            Button("Delete", "delete"),
            Button("Reply", enabled=False),
        ),
        "delete": Page(
            View("Delete this message?"),
            Button("Cancel", "message"),
            Button("OK", "inbox"),
            is_dialog=True,
        ),
        "settings": Page(
            View("Settings"),
            Switch("Wi-Fi", checked=True),
            Switch("Dark theme"),
            View("Not connected", id="status"),
            Button("Edit", id="edit_name"),
            Button("Edit", id="edit_photo"),
            Button("Cards", "cards"),
        ),
        "cards": Page(View("Card number"), is_secure=True),
    }
