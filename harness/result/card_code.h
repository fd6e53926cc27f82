/* Whether a program, PyTorch or our own, has code that a card can run. */
#ifndef HARNESS_RESULT_CARD_CODE_H
#define HARNESS_RESULT_CARD_CODE_H

#include "common/json.h"

enum code_fit {
    CODE_NONE,
    CODE_PTX_TOO_NEW, /* for the driver to compile */
    CODE_PTX,         /* which the driver compiles at first use */
    CODE_NATIVE,
    CODE_UNKNOWN,
};

/* `toolkit` is the CUDA version that built it. */
enum code_fit code_for(const json_t *result, const json_t *architectures, const char *toolkit,
                       const json_t *device);
enum code_fit python_code_for(const json_t *result, const json_t *device);

/* Adds as evidence those architectures, and the ones of the finding's cards. */
void note_code(const json_t *result, const json_t *architectures, json_t *finding);

static inline bool code_cannot_run(enum code_fit fit)
{
    return fit == CODE_NONE || fit == CODE_PTX_TOO_NEW;
}

#endif
