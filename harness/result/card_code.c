#include "harness/result/card_code.h"

#include <stdlib.h>
#include <string.h>

#include "harness/base/values.h"
#include "harness/result/finding.h"

/* "sm_86" is machine code and "compute_86" PTX; an 'a' after it binds to one chip, 'f' to a family.
 */
static enum code_fit fit_of(const char *architecture, int capability)
{
    const bool is_native = text_starts_with(architecture, "sm_");
    char *suffix = NULL;

    if (!is_native && !text_starts_with(architecture, "compute_"))
        return CODE_NONE;

    const long target = strtol(strchr(architecture, '_') + 1, &suffix, 10);
    const bool needs_same_major = is_native || *suffix == 'f';

    if (target <= 0 || target > capability || (*suffix == 'a' && target != capability) ||
        (needs_same_major && target / 10 != capability / 10))
        return CODE_NONE;
    return is_native ? CODE_NATIVE : CODE_PTX;
}

enum code_fit code_for(const json_t *result, const json_t *architectures, const char *toolkit,
                       const json_t *device)
{
    const long driver = version_number(text_at(json_object_get(result, "versions"), "cuda_driver"));
    const json_t *architecture = NULL;
    enum code_fit best = CODE_NONE;

    if (!json_array_size(architectures) || !device_capability(device))
        return CODE_UNKNOWN;
    FOR_EACH (architecture, architectures) {
        const enum code_fit fit =
            fit_of(json_string_value(architecture), device_capability(device));

        if (fit > best)
            best = fit;
    }
    if (best == CODE_PTX && driver && version_number(toolkit) > driver)
        return CODE_PTX_TOO_NEW;
    return best;
}

enum code_fit python_code_for(const json_t *result, const json_t *device)
{
    const json_t *python = json_object_get(result, "python");

    return code_for(result, json_object_get(python, "architectures"), text_at(python, "cuda"),
                    device);
}

void note_code(const json_t *result, const json_t *architectures, json_t *finding)
{
    const json_t *entry = NULL;
    char list[512] = "";

    FOR_EACH (entry, architectures)
        text_append(list, sizeof list, " %s", json_string_value(entry));
    finding_evidence(finding, "it was built for%s", list);
    FOR_EACH (entry, json_object_get(finding, "devices")) {
        const json_t *device = result_device(result, json_string_value(entry));

        finding_evidence(finding, "the %s is sm_%d", text_at(device, "name"),
                         device_capability(device));
    }
}
