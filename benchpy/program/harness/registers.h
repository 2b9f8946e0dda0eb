void dirty_registers(int run);
