# Builds needles.so and perceptron.so against an installed gtrain.
# With nvcc on PATH, needles.so also runs on GPUs; `make NVCC=` leaves that out.
CFLAGS ?= -O3 -Wall -Wextra
NVCCFLAGS ?= -O3 -arch=sm_75
NVCC ?= $(shell command -v nvcc)
GTRAIN := $(shell pkg-config --cflags gtrain-plugin)
COMPILE = $(CC) $(CFLAGS) $(GTRAIN) -fPIC -fvisibility=hidden -fno-math-errno

all: needles.so perceptron.so

ifeq ($(NVCC),)
needles.so: needles/needles.c needles/needles.h
	$(COMPILE) -shared $< -o $@ -lm
else
needles.so: needles/needles.c needles/needles.cu needles/needles.h
	$(COMPILE) -DNEEDLES_CUDA -c $< -o needles.o
	$(NVCC) $(NVCCFLAGS) $(GTRAIN) -Xcompiler=-fPIC -shared needles.o needles/needles.cu -o $@
endif

perceptron.so: $(wildcard perceptron/*)
	$(COMPILE) -shared $(filter %.c,$^) -o $@ $$(pkg-config --cflags --libs openblas zlib) -lm

clean:
	$(RM) needles.o needles.so perceptron.so

.PHONY: all clean
