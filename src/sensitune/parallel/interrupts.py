"""Turns Ctrl-C into an immediate exit, for programs whose files are safe from a kill at any moment."""

import os
import signal
import socket
import threading

INTERRUPTED = 130
_SHOW_CURSOR = "\x1b[?25h"


def exit_on_ctrl_c(message: str) -> None:
    """Make Ctrl-C print the message and exit with code 130. Worker processes die with their parent.

    KeyboardInterrupt would wait for a numba kernel or the compiler, which may then swallow it.
    """
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        return
    signals, notices = socket.socketpair()
    notices.setblocking(False)
    signal.set_wakeup_fd(notices.detach())

    def leave(*_: object) -> None:
        # Whichever thread comes second waits here for the exit.
        with leaving:
            try:
                # A progress bar may have hidden the cursor.
                os.write(
                    2, f"{_SHOW_CURSOR}\n{message}\n".encode() if os.isatty(2) else f"{message}\n".encode()
                )
            finally:
                os._exit(INTERRUPTED)

    def watch() -> None:
        while signals.recv(1) != bytes([signal.SIGINT]):
            pass
        leave()

    leaving = threading.RLock()
    signal.signal(signal.SIGINT, leave)
    threading.Thread(target=watch, name="sensitune-ctrl-c", daemon=True).start()
