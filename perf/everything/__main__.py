from perf.everything.driver import main

main()
