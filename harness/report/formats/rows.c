#include "harness/report/formats/rows.h"

#include "harness/base/values.h"
#include "harness/judge/fleet/fleet.h"
#include "harness/report/document/causes.h"
#include "harness/report/document/cells.h"
#include "harness/report/document/lookups.h"

void name_row(const json_t *row, char name[ROW_NAME_SIZE])
{
    const char *variant = text_at(row, "variant");
    const char *metric = text_at(row, "metric");
    char size[32];

    text_format(name, ROW_NAME_SIZE, "%s%s%s", variant, *variant && *metric ? " " : "", metric);
    if (text_is(row, "bench", "allreduce") && *metric && size_at(row, "bytes")) {
        format_size(size_at(row, "bytes"), size, sizeof size);
        text_append(name, ROW_NAME_SIZE, " %s", size);
    }
    text_make_printable(name);
}

bool figure_has_regressed(const json_t *figure)
{
    return text_is(figure, "status", "regression") || text_is(figure, "status", "vanished");
}

static json_t *add_row(json_t *rows, const json_t *result, json_t *stolen_row)
{
    char gpus[LABELS_SIZE];

    join_gpus(result, json_object_get(stolen_row, "devices"), " ", gpus);
    json_object_set_new(stolen_row, "gpus", json_string(gpus));
    return json_array_append_new(rows, stolen_row) == 0 ? stolen_row : NULL;
}

static json_t *key_of(const json_t *row)
{
    char name[ROW_NAME_SIZE];

    name_row(row, name);
    return json_textf("%s|%s|%s", text_at(row, "bench"), name, text_at(row, "gpus"));
}

static void add_comparison(json_t *rows, const json_t *result)
{
    const json_t *figures = json_object_get(json_object_get(result, "comparison"), "figures");
    json_t *by_key = json_object();
    json_t *item = NULL;

    FOR_EACH (item, figures ? rows : NULL) {
        json_t *key = key_of(item);

        json_object_set(by_key, json_string_value(key), item);
        json_decref(key);
    }
    FOR_EACH (item, figures) {
        json_t *own = add_row(rows, result, json_copy(item));
        json_t *key = key_of(own);
        json_t *row = key ? json_object_get(by_key, json_string_value(key)) : NULL;

        /* It keeps a row of its own only if nothing was measured for it. */
        if (row && !has_value(row, "compared"))
            json_array_remove(rows, json_array_size(rows) - 1);
        else
            row = own;
        if (row == own && has_value(item, "value"))
            json_object_set_new(row, "status", json_text("ok"));
        json_object_set(row, "compared", item);
        json_decref(key);
    }
    json_decref(by_key);
}

/* One row for each of the item's fields that has a value, and at least one. */
struct listed {
    const char *key, *metric, *unit;
};

static void list(json_t *rows, const json_t *result, json_t *stolen_subject, const json_t *item,
                 const struct listed *fields)
{
    for (const struct listed *field = fields; field->key; field++) {
        json_t *value = json_object_get(item, field->key);

        if (json_is_number(value) || field == fields) {
            json_t *row = json_pack("{ss ss sO* sb}", "metric", field->metric, "unit", field->unit,
                                    "value", json_is_number(value) ? value : NULL, "listed", true);

            json_object_update(row, stolen_subject);
            add_row(rows, result, row);
        }
    }
    json_decref(stolen_subject);
}

static void list_shares(json_t *rows, const json_t *result)
{
    static const struct listed fields[] = {{"ratio", "share", "ratio"},
                                           {"samples", "samples", "samples"},
                                           {"step_ms", "step", "ms"},
                                           {0}};
    const json_t *split = json_object_get(result, "split");
    const json_t *share = NULL;

    FOR_EACH (share, json_object_get(split, "shares")) {
        const json_t *device = device_of_share(result, share);

        list(rows, result,
             json_pack("{ss ss s[s]}", "bench", "split", "variant", text_at(split, "basis"),
                       "devices", device ? text_at(device, "id") : text_at(share, "device")),
             share, fields);
    }
}

static void list_devices(json_t *rows, const json_t *result)
{
    static const struct listed fields[] = {{"memory_mib", "memory", "MiB"},
                                           {"free_mib", "free", "MiB"},
                                           {"busy_percent", "load", "%"},
                                           {0}};
    const json_t *device = NULL;

    FOR_EACH (device, json_object_get(result, "devices"))
        list(rows, result,
             json_pack("{ss ss s[s]}", "bench", "device", "variant",
                       device_is_visible(device) ? "visible" : "hidden", "devices",
                       text_at(device, "id")),
             device, fields);
}

static void list_ranks(json_t *rows, const json_t *result)
{
    static const struct listed fields[] = {{"cpu_percent", "cpu", "%"}, {0}};
    const json_t *rank = NULL;

    FOR_EACH (rank, json_object_get(json_object_get(result, "job"), "ranks"))
        list(rows, result,
             json_pack("{ss so sO*}", "bench", "rank", "variant",
                       json_textf("%d", int_at(rank, "rank")), "devices",
                       json_object_get(rank, "gpus")),
             rank, fields);
}

static void list_profile(json_t *rows, const json_t *result)
{
    static const struct listed times[] = {
        {"step_ms", "step", "ms"}, {"saving_ms", "saving", "ms"}, {0}};
    static const struct listed shares[] = {
        {"compute", "compute", "ratio"}, {"communication", "communication", "ratio"},
        {"waiting", "waiting", "ratio"}, {"idle", "idle", "ratio"},
        {"ratio", "share", "ratio"},     {0}};
    const json_t *profile = json_object_get(result, "profile");
    const json_t *ratios = json_object_get(json_object_get(profile, "plan"), "ratios");
    json_t *rank = NULL;

    if (has_value(profile, "step_ms"))
        list(rows, result, json_pack("{ss}", "bench", "profile"), profile, times);
    FOR_EACH (rank, json_object_get(profile, "ranks")) {
        json_t *planned = json_pack("{sO*}", "ratio", json_array_get(ratios, rank_at));

        json_object_update_missing(planned, rank);
        list(rows, result,
             json_pack("{ss so}", "bench", "profile", "variant",
                       json_textf("%d", int_at(rank, "rank"))),
             planned, shares);
        json_decref(planned);
    }
}

static void list_card_verdicts(json_t *rows, const json_t *result)
{
    const json_t *card = NULL;
    char reason[CARD_REASON_SIZE];

    FOR_EACH (card, json_object_get(result, "cards")) {
        describe_card_reason(result, card, reason);
        add_row(rows, result,
                json_pack("{ss ss ss ss ss s[s*] sb}", "bench", "qualify", "variant",
                          text_at(card, "pci"), "metric", "verdict", "status",
                          text_at(card, "verdict"), "reason", reason, "devices",
                          json_string_value(json_object_get(card, "device")), "listed", true));
    }
}

/* A row that passes or fails with each node, and one for each all-reduce across them. */
static void list_fleet(json_t *rows, const json_t *result)
{
    const json_t *node = NULL;
    const json_t *round = NULL;

    FOR_EACH (node, fleet_nodes(result)) {
        const char *standing = text_at(node, "standing");
        enum status status =
            text_equal(standing, "incomplete") ? STATUS_SKIPPED : status_from_name(standing);

        if (text_equal(standing, "pass"))
            status = STATUS_OK;
        add_row(
            rows, result,
            json_pack("{ss ss ss ss ss ss* sO*}", "bench", "node", "variant", text_at(node, "name"),
                      "metric", "speed", "unit", "ratio", "status", status_name(status), "reason",
                      status == STATUS_OK ? NULL : standing, "value",
                      number_at(node, "relative") > 0 ? json_object_get(node, "relative") : NULL));
    }
    FOR_EACH (round, json_object_get(fleet_of(result), "rounds")) {
        char who[NAMES_SIZE];

        fleet_name_nodes(json_object_get(round, "nodes"), who);
        add_row(rows, result,
                json_pack("{ss so ss ss ss ss sI sO*}", "bench", "network", "variant",
                          json_text(who), "metric", "busbw", "unit", "GB/s", "status",
                          text_at(round, "status"), "reason", text_at(round, "reason"), "bytes",
                          (json_int_t)size_at(round, "bytes"), "value",
                          number_at(round, "value") > 0 ? json_object_get(round, "value") : NULL));
    }
}

json_t *rows_of(const json_t *result)
{
    json_t *rows = json_array();
    json_t *tried = result_all_rows(result);
    json_t *row = NULL;

    FOR_EACH (row, tried) {
        /* Beside measurements, a probe matters only if it has failed. */
        if (row_at >= json_array_size(result_rows(result)) && !status_is_failure(row_status(row)))
            continue;

        json_t *own = add_row(rows, result, json_copy(row));

        /* A file must not be able to set these. */
        json_object_del(own, "listed");
        json_object_del(own, "compared");
    }
    json_decref(tried);
    add_comparison(rows, result);
    if (text_is(result, "command", "split"))
        list_shares(rows, result);
    if (text_is(result, "command", "devices"))
        list_devices(rows, result);
    list_ranks(rows, result);
    list_profile(rows, result);
    list_card_verdicts(rows, result);
    list_fleet(rows, result);
    return rows;
}
