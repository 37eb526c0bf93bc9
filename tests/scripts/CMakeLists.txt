heddle_python_test(scripts.layers layers_test.py NO_GPU_NEEDED)
