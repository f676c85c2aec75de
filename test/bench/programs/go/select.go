package main

// The cases are written out because reflect.Select, which takes a slice, allocates on every call.
var selectors = map[int]func([]chan int) int{2: selectOf2, 64: selectOf64}

func selectAmong(size int) float64 {
	const end = -1
	receive := selectors[size]
	if receive == nil {
		badArguments("select takes a size of 2 or 64")
	}
	channels := make([]chan int, size)
	for i := range channels {
		channels[i] = make(chan int)
	}
	meter := newMeter(size)
	go func() {
		for item := 0; meter.next(size); {
			for _, channel := range channels {
				channel <- item
				item++
			}
		}
		channels[0] <- end
	}()
	sum := 0
	for item := receive(channels); item != end; item = receive(channels) {
		sum += item
	}
	check(sum == sumBelow(meter.total), "every item arrives once")
	return meter.elapsedPerOperation()
}

func selectOf2(channels []chan int) (item int) {
	select {
	case item = <-channels[0]:
	case item = <-channels[1]:
	}
	return item
}

func selectOf64(channels []chan int) (item int) {
	select {
	case item = <-channels[0]:
	case item = <-channels[1]:
	case item = <-channels[2]:
	case item = <-channels[3]:
	case item = <-channels[4]:
	case item = <-channels[5]:
	case item = <-channels[6]:
	case item = <-channels[7]:
	case item = <-channels[8]:
	case item = <-channels[9]:
	case item = <-channels[10]:
	case item = <-channels[11]:
	case item = <-channels[12]:
	case item = <-channels[13]:
	case item = <-channels[14]:
	case item = <-channels[15]:
	case item = <-channels[16]:
	case item = <-channels[17]:
	case item = <-channels[18]:
	case item = <-channels[19]:
	case item = <-channels[20]:
	case item = <-channels[21]:
	case item = <-channels[22]:
	case item = <-channels[23]:
	case item = <-channels[24]:
	case item = <-channels[25]:
	case item = <-channels[26]:
	case item = <-channels[27]:
	case item = <-channels[28]:
	case item = <-channels[29]:
	case item = <-channels[30]:
	case item = <-channels[31]:
	case item = <-channels[32]:
	case item = <-channels[33]:
	case item = <-channels[34]:
	case item = <-channels[35]:
	case item = <-channels[36]:
	case item = <-channels[37]:
	case item = <-channels[38]:
	case item = <-channels[39]:
	case item = <-channels[40]:
	case item = <-channels[41]:
	case item = <-channels[42]:
	case item = <-channels[43]:
	case item = <-channels[44]:
	case item = <-channels[45]:
	case item = <-channels[46]:
	case item = <-channels[47]:
	case item = <-channels[48]:
	case item = <-channels[49]:
	case item = <-channels[50]:
	case item = <-channels[51]:
	case item = <-channels[52]:
	case item = <-channels[53]:
	case item = <-channels[54]:
	case item = <-channels[55]:
	case item = <-channels[56]:
	case item = <-channels[57]:
	case item = <-channels[58]:
	case item = <-channels[59]:
	case item = <-channels[60]:
	case item = <-channels[61]:
	case item = <-channels[62]:
	case item = <-channels[63]:
	}
	return item
}
