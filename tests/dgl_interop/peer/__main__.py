"""Imports DGL once, then runs each call that arrives on standard input in a fork of its own."""

import json
import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context

from .servers import remove_shared_memory

CALL_SECONDS = 150


def call(request, log, answers):
    os.setpgrp()
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    name, arguments, options = json.loads(request)
    module, function = name.split(".")
    try:
        answers.send({"result": getattr(import_module(f".{module}", __package__), function)(*arguments, **options)})
    except Exception:
        answers.send({"error": traceback.format_exc()})


def answer(request):
    receiver, sender = get_context("fork").Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = get_context("fork").Process(target=call, args=(request, log, sender))
        process.start()
        sender.close()
        result = {"error": "The call crashed, or did not end in time."}
        with suppress(EOFError):
            if receiver.poll(CALL_SECONDS):
                result = receiver.recv()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # the call's own group, with any server that it left
        process.join()
        remove_shared_memory(f"KMP_REGISTERED_LIB_{process.pid}_")
        if "error" in result:
            log.seek(0)
            result["error"] += "\nOutput:\n" + log.read()[-4000:]
        return result


for line in sys.stdin:
    print(json.dumps(answer(line)), flush=True)
