int watching_for_a_leak(void);
