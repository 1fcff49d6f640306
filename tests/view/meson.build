fuzzers += {'sibr': [files('fuzz_sibr.c'), [net_dep]]}
