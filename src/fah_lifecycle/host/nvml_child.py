"""The only code that loads NVML. It runs as a process of its own, because a sick driver hangs or segfaults it.

For each line of input (the indexes of cards to leave alone) it writes a JSON line with the count or an error,
then one for each card. With an argument it writes one list of the cards' specifications instead.
It imports nothing of ours, to stay small.
"""

import ctypes
import json
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import pynvml

# A card that is off the bus gives either, often already at the lookup of its handle.
LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_UNKNOWN)
BUSY_PERCENT, BUSY_SECONDS = 10, 6


def say(message: dict[str, object]) -> None:
    print(json.dumps(message), flush=True)


def optional(read: Callable[[], object]) -> object:
    try:
        return read()
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise
        return None


def temperature(handle: object) -> object:
    try:
        return pynvml.nvmlDeviceGetTemperatureV(handle, pynvml.NVML_TEMPERATURE_GPU)
    except pynvml.NVMLError_FunctionNotFound:  # an older driver
        return pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)


def busy_pids(handle: object) -> list[int]:
    """A browser or a terminal holds the GPU all day without using it. Where the driver can tell, leave those out."""
    holders: set[int] = set()
    for listing in (pynvml.nvmlDeviceGetComputeRunningProcesses, pynvml.nvmlDeviceGetGraphicsRunningProcesses):
        with suppress(pynvml.NVMLError):
            holders.update(process.pid for process in listing(handle))
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(handle, int((time.time() - BUSY_SECONDS) * 1e6))
    except pynvml.NVMLError as error:
        return [] if error.value == pynvml.NVML_ERROR_NOT_FOUND else sorted(holders)
    return sorted(holders & {sample.pid for sample in samples if sample.smUtil >= BUSY_PERCENT})


def card(index: int) -> dict[str, object]:
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        return {
            "index": index,
            "uuid": pynvml.nvmlDeviceGetUUID(handle),
            # As the kernel writes it: NVML's domain has eight digits.
            "pci_address": optional(lambda: pynvml.nvmlDeviceGetPciInfo(handle).busId.lower()[-12:]),
            "name": optional(lambda: pynvml.nvmlDeviceGetName(handle)),
            "temperature": optional(lambda: temperature(handle)),
            "power_watts": optional(lambda: pynvml.nvmlDeviceGetPowerUsage(handle) / 1000),
            "energy_joules": optional(lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000),
            "use_percent": optional(lambda: pynvml.nvmlDeviceGetUtilizationRates(handle).gpu),
            "pids": optional(lambda: [p.pid for p in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)]) or [],
            "busy_pids": busy_pids(handle),
        }
    except pynvml.NVMLError as error:
        return {"index": index, "lost": error.value in LOST}


def cuda_runtime() -> int | None:
    for name in ("libcudart.so", "libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"):
        with suppress(OSError, AttributeError):
            version = ctypes.c_int()
            if not ctypes.CDLL(name).cudaRuntimeGetVersion(ctypes.byref(version)):
                return version.value
    return None


def specs(index: int) -> dict[str, object]:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    return {
        "pci_address": pynvml.nvmlDeviceGetPciInfo(handle).busId.lower(),
        "name": optional(lambda: pynvml.nvmlDeviceGetName(handle)),
        "driver": optional(pynvml.nvmlSystemGetCudaDriverVersion),
        "runtime": cuda_runtime(),
        "capability": optional(lambda: pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
        "memory_bytes": optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).total),
        "cores": optional(lambda: pynvml.nvmlDeviceGetNumGpuCores(handle)),
        "clock_mhz": optional(lambda: pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_SM)),
    }


def say_specs() -> None:
    try:
        pynvml.nvmlInit()
        print(json.dumps([specs(index) for index in range(pynvml.nvmlDeviceGetCount())]))
    except pynvml.NVMLError as error:
        say({"error": error.value})


def main() -> None:
    is_ready = False
    for line in sys.stdin:
        try:
            if not is_ready:
                pynvml.nvmlInit()
                is_ready = True
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            say({"error": error.value})
            continue
        say({"count": count})
        for index in range(count):
            say({"index": index} if str(index) in line.split() else card(index))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.argv[1:]:
        say_specs()
    else:
        main()
