"""The main thread waits for an event that a worker, stuck in load_batch, was to set."""

import threading

import pyopencl


def load_batch():
    print("ready", flush=True)
    threading.Event().wait()  # blame: python-load-batch


context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices(pyopencl.device_type.CPU))
loaded = pyopencl.UserEvent(context)
marker = pyopencl.enqueue_marker(pyopencl.CommandQueue(context), wait_for=[loaded])
threading.Thread(target=load_batch).start()
marker.wait()  # blame: python-awaits-batch
