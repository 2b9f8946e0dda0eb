void check_error_norm(const tensor *t, const double *exact, double largest);
