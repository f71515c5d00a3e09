#include "analysis/student.h"

#include <math.h>

enum {
    TERM_LIMIT = 1000,
    STEP_LIMIT = 100
};

static double log_beta(double a, double b)
{
    int sign;
    return lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
}

/* The regularised incomplete beta function, from its hypergeometric series, whose terms are all positive. They shrink
 * quickly while x is below (a + 1) / (a + b + 2). */
static double beta_series(double a, double b, double x)
{
    double sum = 1, term = 1;
    for (int i = 0; i < TERM_LIMIT && term > sum * 1e-12; i++) {
        term *= x * (a + b + i) / (a + 1 + i);
        sum += term;
    }
    return exp(a * log(x) + b * log1p(-x) - log_beta(a, b)) * sum / a;
}

double pl_student_tails(double t, double freedom)
{
    /* Out to this distance the complement keeps enough digits, and needs few terms even with many runs. */
    const double near = 5;
    double x = freedom / (freedom + t * t);
    if (x > 0.5 && fabs(t) < near)
        return 1 - beta_series(0.5, freedom / 2, 1 - x);
    return beta_series(freedom / 2, 0.5, x);
}

double pl_student_reach(double tails, double freedom)
{
    /* Newton's method. The tails are convex, so from 0 it never overshoots. */
    double t = 0, peak = exp(-log_beta(freedom / 2, 0.5)) / sqrt(freedom);
    for (int i = 0; i < STEP_LIMIT; i++) {
        double density = peak * pow(1 + t * t / freedom, -(freedom + 1) / 2);
        double step = (pl_student_tails(t, freedom) - tails) / (2 * density);
        t += step;
        if (step < 1e-6)
            break;
    }
    return t;
}
