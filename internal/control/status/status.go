// Package status holds the messages by which an operator asks the ranks of a job what they are doing.
// They change nothing in a rank. spec/wire.md defines them; package job answers, and the command asks.
package status

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/membership"
)

const (
	maxMessage = 60 << 10 // below the smallest max_payload that a server may have
	maxTeams   = 16 << 10 // bytes; the rest of a message holds a report's five sets at their largest
	maxText    = 256
)

// QuerySubject returns the subject on which all ranks of a job hear queries.
func QuerySubject(job string) string { return string(membership.SubjectsOf(job)) + "status" }

// ReportSubject returns the subject on which an asker hears reports. It lies under the job's, where
// an inbox of NATS would not, and no query can name another.
func ReportSubject(job string, asker uint64) string {
	return fmt.Sprintf("%s.%x", QuerySubject(job), asker)
}

// A Query asks every rank that hears it for a report.
type Query struct {
	Asker uint64 `msgpack:"asker"` // random, and not 0
	// The rank whose instance is Witness also reports where the Silent ranks are.
	Witness uint64 `msgpack:"witness"`
	Silent  Set    `msgpack:"silent"`
}

// A State is the stage of its life that a rank is in.
type State string

// The states.
const (
	Joining  State = "joining"
	Running  State = "running"
	Failed   State = "failed"   // the team of all ranks is broken
	Finished State = "finished" // it is closed
	Silent   State = "silent"   // the report is a witness's
)

// A Process says where a rank runs.
type Process struct {
	Host string `msgpack:"hostname"`
	PID  int    `msgpack:"pid"`
}

// A Report is what one rank is doing. Ranks are numbered as in the job, and times are in milliseconds.
type Report struct {
	Attempt  string `msgpack:"attempt"`
	Session  uint64 `msgpack:"session"`
	Rank     int    `msgpack:"rank"`
	Instance uint64 `msgpack:"instance"`
	Size     int    `msgpack:"size"`
	Process
	State   State `msgpack:"state"`
	Age     int64 `msgpack:"age"`     // since it began to join
	Missing Set   `msgpack:"missing"` // whom it waits for to join

	// The peers that it reaches by each path.
	SharedMemory Set `msgpack:"shm"`
	TLS          Set `msgpack:"tls"`
	TCP          Set `msgpack:"tcp"`
	NATS         Set `msgpack:"nats"`

	PackedTeams []byte `msgpack:"teams"` // see AddTeam
	Wait               // the oldest of its one-sided accesses and messages
}

// A Wait is for one peer.
type Wait struct {
	Waiting bool  `msgpack:"waiting"`
	Peer    int   `msgpack:"peer"`
	Waited  int64 `msgpack:"waited"`
}

// A Team is where a rank stands in the calls of one of its teams.
type Team struct {
	ID      uint64 `msgpack:"team"`
	Calls   uint64 `msgpack:"call"` // begun so far
	Name    string `msgpack:"name"` // of the last of those
	InCall  bool   `msgpack:"busy"`
	Age     int64  `msgpack:"age"`     // since that call began, or if it is over, ended
	Members Set    `msgpack:"members"` // only while it waits
	Wait
	Failure string `msgpack:"text"` // why the team is broken
}

// AddTeam adds a team to the report, if there is room.
func (r *Report) AddTeam(t Team) {
	t.Failure = Shorten(t.Failure)
	record := flatmap.Encode(&t)
	if len(r.PackedTeams)+2+len(record) <= maxTeams {
		r.PackedTeams = append(binary.LittleEndian.AppendUint16(r.PackedTeams, uint16(len(record))), record...)
	}
}

// Teams returns the report's teams, up to the first that is malformed.
func (r *Report) Teams() (teams []Team) {
	for packed := r.PackedTeams; len(packed) >= 2; {
		var t Team
		end := 2 + int(binary.LittleEndian.Uint16(packed))
		if end > len(packed) || flatmap.Decode(packed[2:end], &t) != nil {
			break
		}
		teams = append(teams, t)
		packed = packed[end:]
	}
	return teams
}

// Shorten cuts text to what a report may hold.
func Shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText-3], "") + "..."
}

var errMalformed = errors.New("malformed status message")

// DecodeQuery returns the query in data, which may be any bytes.
func DecodeQuery(data []byte) (*Query, error) {
	var q Query
	if len(data) > maxMessage || flatmap.Decode(data, &q) != nil || q.Asker == 0 {
		return nil, errMalformed
	}
	return &q, nil
}

// DecodeReport returns the report in data, which may be any bytes. Its texts may be anything too.
func DecodeReport(data []byte) (*Report, error) {
	var r Report
	if len(data) > maxMessage || flatmap.Decode(data, &r) != nil || r.Rank < 0 || r.Rank >= r.Size || r.Size > env.MaxRanks {
		return nil, errMalformed
	}
	return &r, nil
}
