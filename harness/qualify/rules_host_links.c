/* Findings about the links to the host. They speak of the machine, never against a card. */
#include "harness/qualify/earlier.h"
#include "harness/qualify/figures.h"
#include "harness/qualify/qualify.h"

/* A busy host has cost a third; half the lanes, or a generation less, cost half. */
#define LEAST_OF_HOST_LINK 0.60
#define LEAST_OF_LIKE_LINK 0.5

static void check_host_link(const json_t *result, const json_t *card, json_t *findings)
{
    const json_t *own = json_object_get(card, "host");
    json_t *earlier = json_object_get(baseline_card(result, text_at(card, "id")), "host");
    char label[LABEL_SIZE];

    if (compare_figures(own, earlier, LEAST_OF_HOST_LINK, NULL) >= LEAST_OF_HOST_LINK)
        return;
    device_label(card, label);

    json_t *finding =
        finding_add_for(findings, "lost-host-speed", SEVERITY_ERROR, card,
                        "The link from GPU %s to the host is slower than in the baseline.", label);

    compare_figures(own, earlier, LEAST_OF_HOST_LINK, finding);
    finding_remedy(finding, "See in the board's manual which slots share lanes", NULL);
}

static bool has_same_link(const json_t *one, const json_t *other)
{
    static const char *const keys[] = {"pcie_generation", "pcie_width"};
    const json_t *first = json_object_get(json_object_get(one, "health"), "under_load");
    const json_t *second = json_object_get(json_object_get(other, "health"), "under_load");

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!has_value(first, keys[i]) || int_at(first, keys[i]) != int_at(second, keys[i]))
            return false;
    return true;
}

static void compare_host_links(const json_t *result, const json_t *card, const json_t *cards,
                               json_t *findings)
{
    const json_t *own = json_object_get(card, "host");
    const json_t *other = NULL;
    char label[LABEL_SIZE];

    FOR_EACH (other, cards)
        if (has_same_link(result_device(result, text_at(card, "id")),
                          result_device(result, text_at(other, "id"))) &&
            compare_figures(own, json_object_get(other, "host"), 0, NULL) < LEAST_OF_LIKE_LINK)
            break;
    if (!other)
        return;
    device_label(card, label);

    json_t *finding = finding_add_for(
        findings, "host-link-slow", SEVERITY_WARNING, card,
        "GPU %s copies to and from the host much more slowly than a card with as good a link.",
        label);

    compare_figures(own, json_object_get(other, "host"), LEAST_OF_LIKE_LINK, finding);
    finding_remedy(finding, "Look for a narrower link above it, such as a chipset's",
                   "nvidia-smi topo -m");
}

static void note_sharing(const json_t *result, const json_t *row, json_t *ids, json_t *lines)
{
    const double alone = number_at(
        result_card_row(result, row_device(row, 0), "host", text_at(row, "variant"), "bandwidth"),
        "value");
    char label[LABEL_SIZE];

    if (row_status(row) != STATUS_OK || number_at(row, "value") >= LEAST_OF_HOST_LINK * alone ||
        json_contains(ids, json_array_get(json_object_get(row, "devices"), 0)))
        return;
    device_label(result_device(result, row_device(row, 0)), label);
    json_array_extend(ids, json_object_get(row, "devices"));
    json_array_append_new(lines,
                          json_textf("GPU %s, %s: %.1f GB/s with the others, %.1f alone", label,
                                     text_at(row, "variant"), number_at(row, "value"), alone));
}

void rule_host_links(const json_t *result, json_t *findings)
{
    json_t *cards = tested_summaries(result);
    json_t *ids = json_array();
    json_t *lines = json_array();
    const json_t *item = NULL;
    char names[LABELS_SIZE];

    FOR_EACH (item, cards) {
        check_host_link(result, item, findings);
        compare_host_links(result, item, cards, findings);
    }
    FOR_EACH (item, json_object_get(result, "measurements"))
        if (text_is(item, "metric", "together"))
            note_sharing(result, item, ids, lines);
    if (json_array_size(ids)) {
        result_name_devices(result, ids, names);

        json_t *finding = finding_add(
            findings, "shared-uplink", SEVERITY_INFO, ids,
            "Copies with the host slow down on %s when all cards copy at once: they share "
            "a PCIe switch, or the host's memory is the limit.",
            names);

        json_object_set(finding, "evidence", lines);
        finding_remedy(finding,
                       "It matters only if loading data holds your job back. To see who shares",
                       "nvidia-smi topo -m");
    }
    json_decref(lines);
    json_decref(ids);
    json_decref(cards);
}
