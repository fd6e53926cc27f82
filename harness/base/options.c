#include "harness/base/options.h"

#include "common/json.h"

bool options_include(const struct options *options, const char *bench)
{
    const json_t *entry = NULL;

    FOR_EACH (entry, options->only)
        if (text_equal(json_string_value(entry), bench))
            return true;
    return json_array_size(options->only) == 0;
}
