/* A stand-in libnvidia-ml. Each call rereads the file named by $FAKE_NVML, else /etc/fake-nvml:
 *
 *     init ACT                optional; what nvmlInit does
 *     ACT TEMP PID GAME USE   one line for each card: a compute process, a graphics process, and how busy that is
 *
 * ACT is ok, hang, segfault, an NVML error code, bare (no power, use or process list), or gone (not counted).
 * Each call appends a byte to that path plus ".calls", where it may. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
struct card { char act[16]; int temperature; unsigned pid, game, use; };
static struct card cards[16], init;
static unsigned count;

static void load(void) {
    const char *path = getenv("FAKE_NVML") ? getenv("FAKE_NVML") : "/etc/fake-nvml";
    char line[4096];
    FILE *file = fopen(path, "r");
    count = 0;
    strcpy(init.act, "ok");
    while (file && count < 16 && fgets(line, sizeof line, file)) {
        struct card card = {"", 60, 0};
        if (sscanf(line, "init %15s", init.act) != 1 && sscanf(line, "%15s %d %u %u %u", card.act, &card.temperature, &card.pid, &card.game, &card.use) > 0)
            cards[count++] = card;
    }
    if (file) fclose(file);
    snprintf(line, sizeof line, "%s.calls", path);
    if ((file = fopen(line, "a"))) { fputc('.', file); fclose(file); }
}

static int act(const struct card *card) {
    load();
    while (!strcmp(card->act, "hang")) pause();
    if (!strcmp(card->act, "segfault")) raise(SIGSEGV);
    return atoi(card->act);
}

static int optional(const struct card *card) { return strcmp(card->act, "bare") ? act(card) : NOT_SUPPORTED; }
static int slot(const struct card *card) { return card - cards; }

int nvmlInitWithFlags(unsigned flags) { return act(&init); }
const char *nvmlErrorString(int code) { return "stand-in error"; }

int nvmlDeviceGetCount_v2(unsigned *out) {
    int result = act(&init);
    *out = 0;
    for (unsigned i = 0; i < count; i++) *out += strcmp(cards[i].act, "gone") != 0;
    return result;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct card **out) {
    for (*out = cards; !strcmp((*out)->act, "gone") || index--; ++*out) {}
    return act(*out);
}

int nvmlDeviceGetUUID(struct card *card, char *out, unsigned size) {
    snprintf(out, size, "GPU-00000000-0000-0000-0000-%012d", slot(card));
    return act(card);
}

int nvmlDeviceGetName(struct card *card, char *out, unsigned size) {
    snprintf(out, size, "Stand-in");
    return act(card);
}

struct pci { char legacy[16]; unsigned numbers[5]; char bus_id[32]; };
int nvmlDeviceGetPciInfo_v3(struct card *card, struct pci *out) {
    snprintf(out->bus_id, sizeof out->bus_id, "00000000:%02X:00.0", 0xC1 + slot(card));
    return act(card);
}

int nvmlSystemGetCudaDriverVersion(int *out) { *out = 12040; return 0; }
int nvmlDeviceGetCudaComputeCapability(struct card *card, int *major, int *minor) { *major = 8; *minor = 9; return act(card); }
int nvmlDeviceGetMemoryInfo(struct card *card, unsigned long long *out) { *out = (24564ULL - slot(card)) << 20; return act(card); }
int nvmlDeviceGetNumGpuCores(struct card *card, unsigned *out) { *out = 16384; return optional(card); }
int nvmlDeviceGetMaxClockInfo(struct card *card, unsigned kind, unsigned *out) { *out = 3120; return optional(card); }

/* Like an older driver, it has no nvmlDeviceGetTemperatureV. */
int nvmlDeviceGetTemperature(struct card *card, unsigned sensor, unsigned *out) { *out = card->temperature; return act(card); }
int nvmlDeviceGetPowerUsage(struct card *card, unsigned *out) { *out = 301500; return optional(card); }
/* The counter runs at 300 W, so that a test can tell it from the power reading. Odd slots have none. */
int nvmlDeviceGetTotalEnergyConsumption(struct card *card, unsigned long long *out) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *out = 300 * (now.tv_sec * 1000ULL + now.tv_nsec / 1000000);
    return slot(card) % 2 ? NOT_SUPPORTED : optional(card);
}
int nvmlDeviceGetUtilizationRates(struct card *card, unsigned *out) { out[0] = 97; out[1] = 5; return optional(card); }

static int list(struct card *card, unsigned *pid, unsigned *size, unsigned *out) {
    int result = optional(card);
    if (result || !*pid) return result;
    *size = 1;
    if (!out) return INSUFFICIENT_SIZE;
    *out = *pid;
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct card *card, unsigned *size, unsigned *out) { return list(card, &card->pid, size, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(struct card *card, unsigned *size, unsigned *out) { return list(card, &card->game, size, out); }

struct use { unsigned pid; unsigned long long at; unsigned sm, memory, encoder, decoder; };
int nvmlDeviceGetProcessUtilization(struct card *card, struct use *out, unsigned *size, unsigned long long since) {
    int result = optional(card);
    if (result) return result;
    if (!card->pid && !card->use) return NOT_FOUND;
    *size = 2;
    if (!out) return INSUFFICIENT_SIZE;
    out[0] = (struct use){card->pid, since, 97};
    out[1] = (struct use){card->game, since, card->use};
    return 0;
}
