//go:build !linux

package bus

import "net"

func withRawCalls(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
