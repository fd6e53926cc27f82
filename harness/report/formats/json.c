/* The result itself, the merged one of many nodes, or a list with a summary of each in a trend. */
#include "harness/report/formats/formats.h"
#include "harness/result/result_file.h"

static bool write_json(struct report *report, FILE *out, struct problem *problem)
{
    json_t *shown =
        report_whole(report) ? json_incref((json_t *)report_whole(report)) : json_array();

    for (size_t i = 0; !report_whole(report) && i < report->count; i++)
        json_array_append(shown, report->sources[i].summary);

    const bool printed = result_print(shown, out) || ferror(out);

    json_decref(shown);
    return printed || CANNOT(problem, "not enough memory to write the JSON");
}

const struct format format_json = {"json", {".json"}, write_json, NULL};
