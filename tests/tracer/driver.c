/* Stands in for libcuda. STAND_IN_UUID and STAND_IN_CARD describe the cards. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/tracer/stand_in.h"

int cuDeviceGet(int *device, int number);
int cuDeviceGetName(char *name, int size, int device);
int cuDeviceGetUuid_v2(uint8_t *uuid, int device);
int cuDeviceGetAttribute(int *value, int attribute, int device);

static _Atomic(const struct hooks *) attached;

void breach(const char *contract)
{
    fprintf(stderr, "BREACH: %s\n", contract);
    abort();
}

void driver_set_hooks(const struct hooks *hooks)
{
    attached = hooks;
}

bool driver_is_hooked(void)
{
    return attached;
}

void driver_start(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialize)(void) = NULL;

    memcpy(&initialize, &symbol, sizeof symbol);
    require(!initialize || initialize() == 1, "InitializeInjection returns 1");
}

void driver_run(const struct work *work)
{
    const struct hooks *hooks = attached;

    if (hooks)
        hooks->did(work);
}

static void tell(uint32_t domain, uint32_t call, uint32_t site)
{
    const struct hooks *hooks = attached;

    if (hooks)
        hooks->called(domain, call, site);
}

/* The runtime's call and the driver's within it, each entered and left. */
void driver_wait(void)
{
    tell(2, 131, 0);
    tell(1, 126, 0);
    tell(1, 126, 1);
    tell(2, 131, 1);
}

void driver_make_graph(void)
{
    tell(3, 9, 0);
}

void driver_launch_graph(void)
{
    tell(1, 514, 0);
    tell(1, 514, 1);
}

int cuDeviceGet(int *device, int number)
{
    *device = 100 + number;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    const char *card = getenv("STAND_IN_CARD");

    require(device >= 100, "a device comes from cuDeviceGet");
    return snprintf(name, (size_t)size, "%s", card ? card : "Stand-in") < 0;
}

/* The variable has 32 hex digits. */
int cuDeviceGetUuid_v2(uint8_t *uuid, int device)
{
    const char *digits = getenv("STAND_IN_UUID");

    memset(uuid, device, 16);
    for (size_t i = 0; digits && i < 16; i++)
        uuid[i] = (uint8_t)strtol((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    require(attribute == 16 && device >= 100, "only the number of SMs is asked for");
    *value = 80;
    return 0;
}
