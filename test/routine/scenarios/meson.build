scenarios = executable('scenarios', 'endings.cpp', 'limits.cpp', 'main.cpp', 'stacks.cpp', dependencies: test_dep)
