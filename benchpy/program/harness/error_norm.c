/* Each element may lie within its bounds, and yet their errors be too large together. The rounding
 * to the output's type does not count. */
void check_error_norm(const tensor *t, const double *exact, double largest) {
    const type *of = t->type;
    double squares = 0;
    for (dnnl_dim_t n = 0; n < product(t->rank, t->dims); n++) {
        double got = decode(of, get(t->data, of->bits, cell_of(t, t->dims, n))), rounding = 0.5;
        if (isnan(exact[n]) || !isfinite(got)) continue;
        if (of->exponent_bits) {
            double least_normal = ldexp(1, 2 - (1 << (of->exponent_bits - 1)));
            int fraction_bits = of->bits - of->is_signed - of->exponent_bits;
            int exponent = ilogb(fmax(fabs(got), least_normal));
            rounding = ldexp(of->bits > 8 ? 0.5 : 1, exponent - fraction_bits);
        }
        squares += pow(fmax(fabs(got - exact[n]) - rounding, 0), 2);
    }
    if (sqrt(squares) > largest)
        fault("error_norm", t->name, "the norm of the error of %s is %.3g, and may be %.3g",
                t->name, sqrt(squares), largest);
}
