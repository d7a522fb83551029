package main_test

import "testing"

func TestWrongUsage(t *testing.T) {
	s := newShell(t)
	s.write("in.csv", "1\n")
	s.run(0, "gen wide --count 1 -o in.npy")
	for line, want := range map[string]string{
		"fold":                                           "unknown command",
		"reduce":                                         "one FILE",
		"reduce in.csv --colour 1":                       "unknown flag",
		"reduce in.csv --op average":                     "--op",
		"reduce in.csv --type float":                     "--type",
		"reduce in.csv -n 0":                             "-n",
		"reduce in.csv -n two":                           "two",
		"reduce in.csv --block -1":                       "--block",
		"reduce in.csv --decimal dash":                   "--decimal",
		"reduce in.csv --op xor -n 3":                    "--type int64",
		"reduce in.npy --skip 1":                         "for text",
		"prefix in.csv":                                  "-o",
		"prefix in.csv -o out.txt":                       ".npy or .csv",
		"prefix in.csv -o o.npy --op mean":               "no prefix form",
		"gen normal --count 1 -o out.npy":                "keys, uniform and wide",
		"gen wide --count 1 -o o.npy --device cpu":       "unknown flag",
		"gen keys -o out.npy":                            "--count",
		"gen wide --count 1 --nans 2 -o o.npy":           "0 to 1",
		"gen keys --count 9 --multiplicity 0 -o out.npy": "multiplicity",
		"gen keys --count 257 --type uint8 -o out.npy":   "256",
		"diff a":          "2 arg",
		"info now":        "now",
		"help fold":       "unknown command",
		"completion bsah": "bsah",
	} {
		s.fails(2, want, line)
	}
	s.with("RANKFOLD_LOG=loud").fails(2, "RANKFOLD_LOG", "reduce in.csv")
	s.with("RANKFOLD_CPU=sse2").fails(2, "RANKFOLD_CPU", "reduce in.csv -n 2")
	if s.files() != "in.csv in.npy" {
		t.Errorf("left %s", s.files())
	}
}

func TestBadFiles(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen wide --count 100 -o in.npy")
	whole := s.read("in.npy")
	s.write("short.npy", string(whole[:len(whole)-1]))
	s.write("text.npy", "1\n2\n")
	s.fails(1, "absent.csv: no such file", "reduce absent.csv -n 4")
	s.fails(1, "is a directory", "reduce .")
	s.fails(1, "short.npy", "reduce short.npy -n 2")
	s.fails(1, "not an .npy file", "reduce text.npy")
	s.fails(1, "column", "reduce in.npy --column 2")
	s.given(whole[:200]).fails(1, "standard input", "reduce -")
}

func TestHelpAndCompletion(t *testing.T) {
	s := newShell(t)
	for line, want := range map[string]string{
		"--version":                    "rankfold version ",
		"--help":                       "Examples:",
		"reduce --help":                "max-ignore-nan",
		"help prefix":                  "--exclusive",
		"completion bash":              "__start_rankfold",
		"__complete reduce --op e":     "\nexact-sum\n",
		"__complete prefix --op s":     "\nsum-ignore-nan\n:",
		"__complete gen --type b":      "\nbfloat16\n",
		"__complete reduce --totals s": "\nskip\n",
		"__complete bench --require r": "\nrun-to-run\n",
		"__complete bench --type f":    "\nfloat64\n:",
		"__complete gen w":             "wide\n",
		"__complete run --transport n": "nats\n",
	} {
		stdout, _ := s.run(0, line)
		s.contains(stdout, want)
	}
}
