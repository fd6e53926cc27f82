/* Findings from a card's sensors and counters. What it does not report is no evidence. */
#include <math.h>

#include "harness/qualify/figures.h"
#include "harness/qualify/qualify.h"

#define LEAST_THROTTLED_READINGS 3
#define LEAST_THROTTLED_SHARE 0.05
#define MOST_LINK_ERRORS 80       /* as DCGM allows in its test of PCIe */
#define LINK_ERROR_PERIOD_S 180.0 /* and so many again for each such time */

struct card {
    const json_t *result, *device;
    const json_t *before, *under_load, *after;
    char label[LABEL_SIZE];
    json_t *findings;
};

static double growth_of(const struct card *card, const char *key)
{
    return has_value(card->before, key) && has_value(card->after, key)
               ? number_at(card->after, key) - number_at(card->before, key)
               : 0;
}

static void check_heat(const struct card *card)
{
    const json_t *skipped = json_object_get(card->device, "skipped");

    if (!text_is(skipped, "cause", CAUSE_HEAT))
        return;

    json_t *finding = finding_add_for(card->findings, "overheated", SEVERITY_ERROR, card->device,
                                      "GPU %s came near its shutdown temperature.", card->label);

    finding_evidence(finding, "%s", text_at(skipped, "reason"));
    finding_remedy(
        finding,
        "See that its fans turn and that it gets air; a card without fans needs a server's. "
        "If that is so, its cooler or its paste has failed",
        NULL);
}

/* Two of the reasons also flicker on sound cards, as the clocks change. */
static bool is_lasting(const struct card *card, const char *reason)
{
    const int count = int_at(json_object_get(card->under_load, "throttle"), reason);
    const int readings = int_at(card->under_load, "readings");
    const bool flickers = text_equal(reason, "sw-thermal") || text_equal(reason, "hw-slowdown");

    return count > 0 && (count >= LEAST_THROTTLED_READINGS || 2 * count >= readings) &&
           (!flickers || count >= LEAST_THROTTLED_SHARE * readings);
}

static void check_throttling(const struct card *card)
{
    static const struct {
        const char *reason, *cause, *advice;
    } kinds[] = {
        {"hw-power-brake", "the machine's power brake",
         "Check its power cables and the power supply"},
        {"hw-thermal", "heat, in hardware",
         "Give it more air; if it stays so, its cooler has failed"},
        {"sw-thermal", "heat", "Give it more air; if it stays so, its cooler has failed"},
        {"hw-slowdown", "an alarm of heat or power", "Check its cooling and its power cables"},
    };
    const json_t *counts = json_object_get(card->under_load, "throttle");

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (!is_lasting(card, kinds[i].reason))
            continue;

        json_t *finding = finding_add_for(card->findings, "throttled", SEVERITY_ERROR, card->device,
                                          "GPU %s was slowed by %s.", card->label, kinds[i].cause);

        finding_evidence(finding, "%d of %d readings under load had the reason %s",
                         int_at(counts, kinds[i].reason), int_at(card->under_load, "readings"),
                         kinds[i].reason);
        if (has_value(card->under_load, "max_temperature_c"))
            finding_evidence(finding, "it reached %d C",
                             int_at(card->under_load, "max_temperature_c"));
        finding_remedy(finding, kinds[i].advice, NULL);
        return;
    }
}

static void judge_ecc(const struct card *card, const json_t *now)
{
    const bool is_grave = number_at(now, "ecc_uncorrected") > 0 || true_at(now, "repair_pending") ||
                          true_at(now, "repair_failed") || growth_of(card, "remapped_rows") > 0;
    char command[96];

    if (!is_grave && growth_of(card, "ecc_corrected") <= 0 &&
        number_at(now, "ecc_uncorrected_ever") <= 0 && number_at(now, "remapped_rows") <= 0)
        return;

    json_t *finding =
        finding_add_for(card->findings, "ecc-errors", is_grave ? SEVERITY_ERROR : SEVERITY_WARNING,
                        card->device, "GPU %s has %s.", card->label,
                        is_grave ? "memory errors that ECC could not correct or repair"
                                 : "had memory errors, which were corrected or repaired");

    if (number_at(now, "ecc_uncorrected") > 0)
        finding_evidence(finding,
                         "%.0f uncorrected since the driver started, %.0f of them in this test",
                         number_at(now, "ecc_uncorrected"), growth_of(card, "ecc_uncorrected"));
    else if (number_at(now, "ecc_uncorrected_ever") > 0)
        finding_evidence(finding, "%.0f uncorrected in its past",
                         number_at(now, "ecc_uncorrected_ever"));
    if (growth_of(card, "ecc_corrected") > 0)
        finding_evidence(finding, "%.0f corrected in this test", growth_of(card, "ecc_corrected"));
    if (number_at(now, "remapped_rows") > 0)
        finding_evidence(finding, "%d rows have been replaced by spares",
                         int_at(now, "remapped_rows"));
    if (true_at(now, "repair_failed") || true_at(now, "repair_pending"))
        finding_evidence(finding, true_at(now, "repair_failed")
                                      ? "it has no spare left for a bad row"
                                      : "a repair is waiting for a reset");
    text_format(command, sizeof command, "nvidia-smi -i %s -q -d ECC,ROW_REMAPPER", card->label);
    finding_remedy(finding,
                   is_grave
                       ? "Reboot and qualify it again; if this stays, return it with the output of"
                       : "Watch whether the counts grow",
                   command);
}

/* What it told at the start still holds if it no longer tells. */
static void check_ecc(const struct card *card)
{
    json_t *latest = json_object();

    json_object_update(latest, (json_t *)card->before);
    json_object_update(latest, (json_t *)card->after);
    judge_ecc(card, latest);
    json_decref(latest);
}

static void check_lanes(const struct card *card)
{
    const int lanes = lanes_of(card->device);
    const int slot = int_at(card->device, "pcie_slot_width");
    const int most = has_value(card->device, "pcie_card_width")
                         ? int_at(card->device, "pcie_card_width")
                         : int_at(card->before, "pcie_max_width");
    /* NVML's maximum is the lesser of the card's and the slot's. */
    const bool fills_slot = lanes == slot || lanes == int_at(card->before, "pcie_max_width");

    /* An idle link may have dropped lanes to save power. */
    if (!has_value(card->under_load, "pcie_width") || !lanes || lanes >= most)
        return;

    json_t *finding = finding_add_for(
        card->findings, "pcie-narrow", fills_slot ? SEVERITY_WARNING : SEVERITY_ERROR, card->device,
        "GPU %s runs on %d of its %d PCIe lanes%s.", card->label, lanes, most,
        fills_slot ? ", which is all that its slot has" : "");

    finding_evidence(finding, "that was its link's width at the end of the load");
    if (slot && !fills_slot)
        finding_evidence(finding, "its slot has %d", slot);
    finding_remedy(finding,
                   fills_slot
                       ? "If copies to it matter, move it to a wider slot"
                       : "Reseat it, without any riser, in a slot that is known to have all lanes; "
                         "if it stays narrow there, the card is at fault",
                   NULL);
}

static void check_generation(const struct card *card)
{
    const int reached = int_at(card->under_load, "pcie_generation");
    const int possible = int_at(card->before, "pcie_max_generation");

    if (!reached || reached >= possible)
        return;

    json_t *finding =
        finding_add_for(card->findings, "pcie-slow", SEVERITY_WARNING, card->device,
                        "GPU %s stayed at PCIe generation %d under load.", card->label, reached);

    finding_evidence(finding, "both it and its slot can do generation %d", possible);
    finding_remedy(finding, "Look for a riser, or a limit in the BIOS", NULL);
}

static void check_link_errors(const struct card *card)
{
    static const struct {
        const char *key, *code, *link, *advice;
    } links[] = {
        {"pcie_replays", "pcie-replays", "PCIe link",
         "Reseat it, and try it without any riser or in another slot"},
        {"nvlink_errors", "nvlink-errors", "NVLink", "Reseat its bridge, or try another"},
    };
    const double duration_s = number_at(json_object_get(card->result, "options"), "duration_s");

    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        if (growth_of(card, links[i].key) <=
            MOST_LINK_ERRORS * fmax(1, duration_s / LINK_ERROR_PERIOD_S))
            continue;

        json_t *finding = finding_add_for(
            card->findings, links[i].code, SEVERITY_ERROR, card->device,
            "The %s of GPU %s keeps having to send data again.", links[i].link, card->label);

        finding_evidence(finding, "it counted %.0f errors during the tests",
                         growth_of(card, links[i].key));
        finding_remedy(finding, links[i].advice, NULL);
    }
}

static int nvlinks_of(const json_t *device, const char *when)
{
    return int_at(json_object_get(json_object_get(device, "health"), when), "nvlinks_up");
}

/* With no bridge all its links are down, and pairs may have different bridges: neither is a fault.
 */
static void check_nvlinks(const struct card *card)
{
    const int up = nvlinks_of(card->device, "after");
    const int at_first = nvlinks_of(card->device, "before");
    const json_t *other = NULL;
    int usual = at_first;
    int alike = 0;

    FOR_EACH (other, json_object_get(card->result, "devices")) {
        if (!up || !is_same_model(card->device, other))
            continue;
        alike += nvlinks_of(other, "after") == up;
        if (nvlinks_of(other, "after") > usual)
            usual = nvlinks_of(other, "after");
    }
    if (!has_value(card->after, "nvlinks_up") || up >= usual)
        return;

    json_t *finding =
        finding_add_for(card->findings, "nvlink-down",
                        up < at_first || alike == 1 ? SEVERITY_ERROR : SEVERITY_WARNING,
                        card->device, "Some NVLinks of GPU %s are down.", card->label);

    finding_evidence(finding, "%d are up, where it or a card like it had %d", up, usual);
    finding_remedy(finding, "Reseat its bridges, and see which links they are",
                   "nvidia-smi nvlink --status");
}

static bool lacks_temperature(const json_t *health)
{
    const json_t *under_load = json_object_get(health, "under_load");

    return int_at(under_load, "readings") && !has_value(under_load, "max_temperature_c");
}

static bool lacks_nvlink_counters(const json_t *health)
{
    const json_t *after = json_object_get(health, "after");

    return int_at(after, "nvlinks_up") && !has_value(after, "nvlink_errors");
}

static void note_missing_sensor(const json_t *result, json_t *findings,
                                bool (*lacks)(const json_t *health), const char *what,
                                const char *consequence)
{
    json_t *ids = json_array();
    const json_t *device = NULL;
    char names[LABELS_SIZE];

    FOR_EACH (device, json_object_get(result, "devices"))
        if (lacks(json_object_get(device, "health")))
            json_array_append(ids, json_object_get(device, "id"));
    result_name_devices(result, ids, names);
    if (json_array_size(ids))
        finding_evidence(finding_add(findings, "no-sensors", SEVERITY_INFO, ids,
                                     "The %s of %s is unknown, so %s.", what, names, consequence),
                         "NVML gave no reading");
    json_decref(ids);
}

void rule_health(const json_t *result, json_t *findings)
{
    static void (*const checks[])(const struct card *card) = {
        check_generation, check_lanes,      check_link_errors, check_nvlinks,
        check_ecc,        check_throttling, check_heat};
    const json_t *device = NULL;

    note_missing_sensor(result, findings, lacks_temperature, "temperature",
                        "heat could not have stopped the load");
    note_missing_sensor(result, findings, lacks_nvlink_counters, "count of NVLink errors",
                        "a link that has to send data again would not have shown");
    FOR_EACH (device, json_object_get(result, "devices")) {
        const json_t *health = json_object_get(device, "health");
        struct card card = {result,
                            device,
                            json_object_get(health, "before"),
                            json_object_get(health, "under_load"),
                            json_object_get(health, "after"),
                            "",
                            findings};

        device_label(device, card.label);
        for (size_t i = 0; i < ARRAY_LEN(checks) && health; i++)
            checks[i](&card);
    }
}
