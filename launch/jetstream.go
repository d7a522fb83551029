package launch

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/launch/internal/agent"
)

// A jetStream turns the embedded server's JetStream on when a rank first asks for it. So a program that
// uses package elastic runs under any flags, and no other pays for a store.
type jetStream struct {
	server *server.Server
	log    io.Writer
	once   sync.Once
	store  *agent.TempDir // nil until then
}

// offerJetStream stands in for JetStream on b, which is a connection to s.
func offerJetStream(ctx context.Context, s *server.Server, b bus.Bus, log io.Writer) (*jetStream, error) {
	j, conn := &jetStream{server: s, log: log}, bus.ConnOf(b)
	_, err := conn.Subscribe("$JS.API.>", func(request *nats.Msg) {
		j.once.Do(func() {
			j.enable()
			_ = request.Sub.Drain() // the requests that have come meanwhile still get here
		})
		_ = conn.PublishMsg(request) // failing that, the rank asks again
	})
	if err != nil {
		return nil, err
	}
	return j, b.Flush(ctx)
}

func (j *jetStream) enable() {
	var err error
	if j.store, err = agent.NewTempDir(); err == nil {
		err = j.server.EnableJetStream(&server.JetStreamConfig{StoreDir: j.store.Path})
	}
	if err != nil {
		fmt.Fprintf(j.log, "cannot start JetStream on the job's NATS server: %v\n", err)
	}
}

// shutDown stops the server, and removes its store.
func (j *jetStream) shutDown() {
	j.once.Do(func() {})
	j.server.Shutdown()
	if j.store != nil {
		j.store.Remove()
	}
}
