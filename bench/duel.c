/*
 * Around the power cap, the clock moves by more than good entrants differ. So a challenger is timed
 * between two timings of the holder, and a bout counts only if both of them tell the same.
 */
#include "bench/duel.h"

#include <math.h>

#define LEAST_LEAD 1.005
#define CLEAR_LEAD 1.02 /* the near ties on an H100 and an H200 are within 1.3% */
#define HOPELESS_SHARE 0.9
#define DECIDING_BOUTS 2
#define MOST_BOUTS 5

struct holder {
    size_t entrant;
    double rate; /* from the very last timing */
    double lead; /* over the clear winner */
};

static bool challenge(struct duel_timer timer, size_t challenger, struct holder *holder)
{
    int wins = 0;
    int losses = 0;
    double least_win = INFINITY;

    for (int bout = 0; bout < MOST_BOUTS && losses < DECIDING_BOUTS; bout++) {
        const double before = holder->rate;
        double rate = 0;

        if (!timer.measure_rate(timer.context, challenger, &rate) ||
            !timer.measure_rate(timer.context, holder->entrant, &holder->rate))
            return false;
        if (rate < HOPELESS_SHARE * fmin(before, holder->rate))
            break;
        losses += rate < LEAST_LEAD * fmin(before, holder->rate);

        const double lead = rate / fmax(before, holder->rate);

        if (lead > LEAST_LEAD) {
            wins++;
            least_win = fmin(least_win, lead);
        }
        if (wins == DECIDING_BOUTS) {
            holder->entrant = challenger;
            holder->lead *= least_win;
            return timer.measure_rate(timer.context, challenger, &holder->rate);
        }
    }
    return true;
}

bool duel_find_winners(struct duel_timer timer, size_t entrants, struct duel_winners *winners)
{
    struct holder holder = {.lead = 1};

    *winners = (struct duel_winners){0, 0};
    if (entrants > 1 && !timer.measure_rate(timer.context, 0, &holder.rate))
        return false;
    for (size_t challenger = 1; challenger < entrants; challenger++) {
        if (!challenge(timer, challenger, &holder))
            return false;
        if (holder.lead >= CLEAR_LEAD) {
            winners->clear = holder.entrant;
            holder.lead = 1;
        }
    }
    winners->fastest = holder.entrant;
    return true;
}
