package table

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
)

var offeredFlag = regexp.MustCompile(`--(skip|units|footer) (\d+)|--(missing) '?([^ ,']+)|--(header|totals|comments|remarks|type|separator|decimal) (yes|no|skip|keep|float64|complex128|comma|point|space|none --decimal point|none)\b`)

// follow returns the options that each piece of an error's advice leads to.
func follow(err error, o Options) (all []Options) {
	for _, match := range offeredFlag.FindAllStringSubmatch(err.Error(), -1) {
		next, value := o, match[2]+match[4]+match[6]
		count, _ := strconv.Atoi(value)
		switch match[1] + match[3] + match[5] {
		case "skip":
			next.Skip = count
		case "units":
			next.Units = count
		case "footer":
			next.Footer = count
		case "missing":
			next.Missing = append(slices.Clip(o.Missing), value)
		case "header":
			next.Header = value
		case "totals":
			next.Totals = value
		case "comments":
			next.Comments = value
		case "remarks":
			next.Remarks = value
		case "separator":
			next.Separator, next.Decimal, _ = strings.Cut(value, " --decimal ")
			next.Decimal = cmp.Or(next.Decimal, o.Decimal)
		case "decimal":
			next.Decimal = value
		case "type":
			next.Type, _ = op.ParseType(value)
		}
		all = append(all, next)
	}
	return all
}

// outcomes returns all that a user can end with who follows advice, as far as allowed says.
func outcomes(text string, o Options, allowed func(Options) bool, depth int) (all []string) {
	c, err := readColumn(strings.NewReader(text), o)
	if err == nil {
		return []string{spell(c)}
	}
	for _, next := range follow(err, o) {
		if depth > 0 && allowed(next) {
			all = append(all, outcomes(text, next, allowed, depth-1)...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func anything(Options) bool { return true }

func TestAllAdviceLeadsToTheRightValues(t *testing.T) {
	for _, e := range []example{
		{"# made up\n#\n# year  mean\n  2031  10.5\n  2032  20.5\n", Options{Columns: []string{"2"}, Header: "yes"}, "10.5 20.5"},
		{"# v\n7\n1\n", Options{Header: "yes"}, "7 1"},
		{"# by year\n2019 2020\n1 2\n", Options{Columns: []string{"2"}, Header: "yes"}, "2"},
		{"\"v\" \"w\"\n\"1\" 10 1.5\n\"2\" 20 2.5\n", named, "10 20"},
		{"\"v\" \"w\"\n\"1\" 10 1.5\n\"2\" 20 2.5\n", second, "10 20"},
		{"v\tw\nash\t10\t1.5\nelm\t20\t2.5\n", Options{Columns: []string{"2"}, Header: "yes"}, "10 20"},
		{"Report\nk\t2019\na\t1\n", Options{Header: "yes"}, "1"},
		{"day,v\n2031-01-01,1\n2031-01-02,.\n2031-01-03,3\n2031-01-04,.\n2031-01-05,10\n", auto, "1 NaN 3 NaN 10"},
		{"day,v\n2031-01-01,.\n2031-01-02,3\n", auto, "NaN 3"},
		{"2031-01-01,.\n2031-01-02,3\n", auto, "NaN 3"},
		{"day,u,v,\n2031-01-03,1.5,4,\n2031-01-02,1.25,N/A,\n2031-01-01,2,#N/A,\n", named, "4 NaN NaN"},
		{"k,v\na,-999.0\nb,-999\nc,-99\n", Options{Missing: []string{"-999"}}, "NaN NaN -99"},
		{"k;v\na;-99,90\nb;1,5\n", Options{Missing: []string{"-99,9"}}, "NaN 1.5"},
		{"v\n9999.0\n10000\n", Options{Missing: []string{"9999"}, Type: op.Float16}, "NaN 10000"},
		{"# made up\n@ title \"Heights\"\n@TYPE xy\n@ view 0.1, 0.2, 0.7\n@ legend length 2\n 0.0 -10.5\n 1.0 -11.5\n 2.0 -12.5\n", second, "-10.5 -11.5 -12.5"},
		{"Table: 1\n;Gr\xf6\xdfe\n31.12.2031;100\n31.12.2032;300\n_____\n\"A note\n\nover lines.\"\n\xa9 2034\n", second, "100 300"},
		{"Made up\n  1 Response : y\n  3 Observations in all\nData: Y\n------\n1.5\n2.5\n3.5\n", auto, "1.5 2.5 3.5"},
		{"v\n1\n2\nSource: made up\n", auto, "1 2"},
		{"Some Field\n yyyy mm v rain\n degC mm\n 2031 1 8.5 80.0\n 2031 2 9.5 20.0\n 2031 3 12.0 30.0 Provisional\n", named, "8.5 9.5 12"},
		{"k,v\nday,kg\na,1\nb,2\n", named, "1 2"},
	} {
		if got := outcomes(e.text, e.o, anything, 4); !slices.Equal(got, []string{e.want}) {
			t.Errorf("%q: the advice leads to %q, want %q", e.text, got, e.want)
		}
	}
}

func TestAllAdviceGetsPastItsError(t *testing.T) {
	for _, e := range refused {
		_, err := readColumn(strings.NewReader(e.text), e.o)
		if strings.Contains(err.Error(), "fewer than --skip") { // which repeats the user's flag
			continue
		}
		for _, next := range follow(err, e.o) {
			if _, again := readColumn(strings.NewReader(e.text), next); again != nil && again.Error() == err.Error() {
				t.Errorf("%.60q: %+v changes nothing in: %v", e.text, next, err)
			}
		}
	}
}

// TestNoAdviceDropsARow damages tables at random, and follows all advice that tells no lie about the header.
func TestNoAdviceDropsARow(t *testing.T) {
	random, cured := rand.New(rand.NewPCG(3, 4)), 0
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1000 {
		header := pick("", "k|v|w\n", "k|v|w\n", "k|v|w\nday|kg|m\n", "Made up\nk|v|w\n")
		text, label := header, pick("2031-01-0%d", "site%d", "%d")
		var intact []string
		for i := range 6 {
			key, value := fmt.Sprintf(label, i+1), fmt.Sprint(11+i, ".5")
			if random.IntN(5) == 0 {
				text += key + "|" + pick(".", "N/A", "-", "12x", "$5") + "|7\n"
				continue
			}
			text += key + "|" + value + pick("|7", "|7", "|7", "|7", "|7", "|7", "|7", "", "|7|late", "|7|8") + "\n"
			intact = append(intact, value)
		}
		text = strings.ReplaceAll(text+pick("", "", "Source: none\n", "____\nSee note 2\n", "-----\nSee the note of 2031\n"), "|", pick(",", ";", "\t", " "))
		truthful := func(o Options) bool { return o.Header != "yes" || header != "" }
		if _, err := readColumn(strings.NewReader(text), second); err == nil {
			continue
		}
		for _, got := range outcomes(text, second, truthful, 5) {
			cured++
			if values := strings.Fields(strings.ReplaceAll(got, "NaN", "")); !slices.Equal(values, intact) {
				t.Fatalf("advice leads to %s, want %s, for\n%s", got, intact, text)
			}
		}
	}
	if cured < 100 {
		t.Errorf("advice cured only %d tables", cured)
	}
}

func TestANumberIsNeverOfferedAsAMark(t *testing.T) {
	for _, cell := range []string{"６．６７", "½", "about 6", "5%", "3.5-", "\"two\nlines\""} {
		if got := outcomes("k;v\na;1\nb;"+cell+"\nc;2\n", named, anything, 3); got != nil {
			t.Errorf("%s: the advice leads to %q", cell, got)
		}
	}
}

func TestNoAdviceGetsPastANumberThatCannotBeRead(t *testing.T) {
	for _, cell := range []string{"(4)", "(1,234.5)", "about 6", "USD 5", "６．６７"} {
		for _, text := range []string{"v\n%s\n1\n2\n", "v\n1\n2\n%s\n", "k;v\na;%s\nb;1\nc;2\n"} {
			text = fmt.Sprintf(text, cell)
			if got := outcomes(text, named, anything, 3); got != nil {
				t.Errorf("%q: the advice leads to %q", text, got)
			}
		}
	}
}

func TestCausesAreNamed(t *testing.T) {
	for _, e := range []example{
		{"k;Gr\xf6\xdfe\na;1\n", Options{Columns: []string{"Größe"}}, "another encoding"},
		{"k,v\ncaf\xe9,1\n", Options{By: "k"}, "another encoding"},
		{"\"v\" \"w\"\n\"1\" 10 1.5\n", second, "row names"},
		{"k,v,w,note\na,1,2,x\nb,1,234,2,x\nc,3,4,y\n", Options{Columns: []string{"w"}, Remarks: "skip"}, "line 3 has 5 cells"},
		{"k,v\nweir,1\nford,2\n", Options{Columns: []string{"k"}}, "words alone"},
		{"v\n1\n(4)\n", auto, "minus sign"},
		{"v\n1\n(4+2j)\n", auto, "--type complex128"},
		{"1\n2\n", Options{Units: 1}, "none was found"},
		{"k,v\na,1\n", Options{By: "x"}, `no column "x"`},
	} {
		if _, err := Read(strings.NewReader(e.text), e.o); err == nil || !strings.Contains(err.Error(), e.want) {
			t.Errorf("%q: got %v, want %q", e.text, err, e.want)
		}
	}
}

func TestATotalIsFoundAfterManyBatches(t *testing.T) {
	text := "k,v\n" + strings.Repeat("a,1\n", 2*batchRows) + fmt.Sprintln("Summe,", 2*batchRows)
	rows := 0
	err := Scan(strings.NewReader(text), Options{Totals: "skip"}, func(t *Table) error {
		rows += t.Columns[0].Len()
		return nil
	})
	if err != nil || rows != 2*batchRows {
		t.Errorf("got %d rows and %v", rows, err)
	}
}
