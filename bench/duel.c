/*
 * Around the power cap, the clock moves by more than good entrants differ. So a challenger is timed
 * between two timings of the holder, and a bout counts only if both of them tell the same.
 */
#include "bench/duel.h"

#include <math.h>

#define LEAST_LEAD 1.005 /* so that a tie ends the same way in every run */
#define HOPELESS_SHARE 0.9
#define DECIDING_BOUTS 2
#define MOST_BOUTS 5

struct holder {
    size_t entrant;
    double rate; /* from the very last timing */
};

static bool challenge(struct duel_timer timer, size_t challenger, struct holder *holder)
{
    int wins = 0;
    int losses = 0;

    for (int bout = 0; bout < MOST_BOUTS && losses < DECIDING_BOUTS; bout++) {
        const double before = holder->rate;
        double rate = 0;

        if (!timer.measure_rate(timer.context, challenger, &rate) ||
            !timer.measure_rate(timer.context, holder->entrant, &holder->rate))
            return false;
        if (rate < HOPELESS_SHARE * fmin(before, holder->rate))
            break;
        losses += rate < LEAST_LEAD * fmin(before, holder->rate);
        wins += rate > LEAST_LEAD * fmax(before, holder->rate);
        if (wins == DECIDING_BOUTS) {
            holder->entrant = challenger;
            return timer.measure_rate(timer.context, challenger, &holder->rate);
        }
    }
    return true;
}

bool duel_find_fastest(struct duel_timer timer, size_t entrants, size_t *fastest)
{
    struct holder holder = {0, 0};

    if (entrants > 1 && !timer.measure_rate(timer.context, 0, &holder.rate))
        return false;
    for (size_t challenger = 1; challenger < entrants; challenger++)
        if (!challenge(timer, challenger, &holder))
            return false;
    *fastest = holder.entrant;
    return true;
}
