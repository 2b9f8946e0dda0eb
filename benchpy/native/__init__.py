"""The only user of ctypes. Free of numpy, which must be imported after libdnnl is loaded."""
