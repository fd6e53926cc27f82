#include "harness/judge/wiring/best.h"

#include <math.h>
#include <stdlib.h>

#include "harness/result/generation.h"

/* Cards of one model are worth a pace that is this much slower: they take equal batches. */
#define PRICE_OF_LIKENESS 1.3
/* The job is taken to communicate for a quarter of its step, so 4% on the links is 1% of pace. */
#define WEIGHT_OF_LINKS 0.25
/* That is on a link like this: sixteen lanes of generation 3, through the host. */
#define USUAL_GBS 5.7
#define ROUNDING 1e-9

void pool_fill(struct pool *pool, const json_t *result, const json_t *devices)
{
    routes_fill(&pool->routes, result, devices);
    /* Never 0, so that links still decide among cards that have no data sheet. */
    for (size_t i = 0; i < pool->routes.count; i++)
        pool->speeds[i] = pool->rated_speeds[i] = fmax(1, generation_rank(pool->routes.devices[i]));
    pool->noise = ROUNDING;
}

static const json_t *member(const struct pool *pool, const struct team *team, size_t position)
{
    return pool->routes.devices[team->members[position]];
}

double team_slowest_speed(const struct pool *pool, const struct team *team)
{
    double slowest = INFINITY;

    for (size_t i = 0; i < team->count; i++)
        slowest = fmin(slowest, pool->speeds[team->members[i]]);
    return slowest;
}

/* On a link below the usual, the job's communication grows until it is all of the step. */
static double pace_on(double gbs)
{
    if (gbs >= USUAL_GBS)
        return pow(gbs / USUAL_GBS, WEIGHT_OF_LINKS);
    return gbs / ((1 - WEIGHT_OF_LINKS) * gbs + WEIGHT_OF_LINKS * USUAL_GBS);
}

double team_pace(const struct pool *pool, const struct team *team)
{
    const double gbs = team->count > 1 ? team_slowest_gbs(&pool->routes, team) *
                                             team_uplink_share(&pool->routes, team)
                                       : USUAL_GBS;

    return team_slowest_speed(pool, team) * pace_on(gbs);
}

static double merit_of(const struct pool *pool, const struct team *team)
{
    bool is_alike = true;

    for (size_t i = 1; is_alike && i < team->count; i++)
        is_alike = text_is(member(pool, team, i), "name", text_at(member(pool, team, 0), "name"));
    return team_pace(pool, team) * (is_alike ? PRICE_OF_LIKENESS : 1);
}

/* The same by all its cards and links, not the slowest, and by ratings, which have no noise. */
static double rating_of(const struct pool *pool, const struct team *team)
{
    double speed = 0;

    for (size_t i = 0; i < team->count; i++)
        speed += pool->rated_speeds[team->members[i]];
    return speed * pow(team_closeness(&pool->routes, team), WEIGHT_OF_LINKS);
}

static struct team best_among(const struct pool *pool, const struct team *teams, size_t count)
{
    double merits[MAX_GPUS];
    double best_merit = 0;
    double best_rating = 0;
    struct team best = teams[0];

    for (size_t i = 0; i < count; i++) {
        merits[i] = merit_of(pool, &teams[i]);
        best_merit = fmax(best_merit, merits[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const double rating =
            merits[i] >= (1 - pool->noise) * best_merit ? rating_of(pool, &teams[i]) : 0;

        if (rating > (1 + ROUNDING) * best_rating) {
            best = teams[i];
            best_rating = rating;
        }
    }
    return best;
}

static bool is_member(const struct team *team, size_t card)
{
    for (size_t i = 0; i < team->count; i++)
        if (team->members[i] == card)
            return true;
    return false;
}

static struct team with_one_more(const struct pool *pool, const struct team *team)
{
    struct team larger[MAX_GPUS] = {*team};
    size_t count = 0;

    for (size_t card = 0; card < pool->routes.count; card++) {
        if (is_member(team, card))
            continue;
        larger[count] = *team;
        larger[count].members[larger[count].count++] = card;
        count++;
    }
    return best_among(pool, larger, count);
}

/* There are too many teams to try them all, so one is grown from each card. */
struct team best_team(const struct pool *pool, size_t count)
{
    struct team grown[MAX_GPUS] = {{.count = 0}};

    for (size_t seed = 0; seed < pool->routes.count; seed++) {
        grown[seed] = (struct team){{seed}, 1};
        for (size_t size = 1; size < count; size++)
            grown[seed] = with_one_more(pool, &grown[seed]);
    }
    return best_among(pool, grown, pool->routes.count);
}

static int by_index(const void *one, const void *other)
{
    return int_at(*(const json_t *const *)one, "index") -
           int_at(*(const json_t *const *)other, "index");
}

json_t *team_ids(const struct pool *pool, const struct team *team)
{
    const json_t *devices[MAX_GPUS];
    json_t *ids = json_array();

    for (size_t i = 0; i < team->count; i++)
        devices[i] = member(pool, team, i);
    qsort((void *)devices, team->count, sizeof(json_t *), by_index);
    for (size_t i = 0; i < team->count; i++)
        json_array_append(ids, json_object_get(devices[i], "id"));
    return ids;
}
